/* Buffers and datatypes, as the core sees them. */
#include "api/host.h"
#include "secure_impl.h"

#include <dataloop.h>

/* The segment remembers its place, so each record costs only its own bytes. */
struct layout {
    MPIR_Segment* segment;
    MPI_Datatype type;
};

struct mpisecure_data MPIDI_SECURE_data_of(const void* buffer, MPI_Aint count, MPI_Datatype type) {
    struct mpisecure_data data = {.address = (void*)buffer};
    if (count == 0)
        return data; /* ch4 may pass MPI_DATATYPE_NULL with it */
    if (HANDLE_IS_BUILTIN(type)) {
        data.size = (size_t)count * (size_t)MPIR_Datatype_get_basic_size(type);
        return data;
    }
    MPIR_Datatype* description = NULL;
    MPIR_Datatype_get_ptr(type, description);
    data.size = (size_t)count * (size_t)description->size;
    if (data.size == 0 || description->is_contig) {
        data.address = MPIR_get_contig_ptr(buffer, description->true_lb);
        return data;
    }
    struct layout* layout = MPL_malloc(sizeof *layout, MPL_MEM_DATATYPE);
    MPIR_Segment* segment = MPIR_Segment_alloc(buffer, count, type);
    if (layout == NULL || segment == NULL)
        mpisecure_host_fail("out of memory for a datatype");
    *layout = (struct layout){segment, type};
    MPIR_Datatype_add_ref_if_not_builtin(type);
    data.layout = layout;
    return data;
}

void* mpisecure_host_make_layout(void* address, size_t count, int type) {
    return MPIDI_SECURE_data_of(address, (MPI_Aint)count, type).layout;
}

size_t mpisecure_host_pack(void* layout, size_t offset, void* output, size_t size) {
    MPI_Aint end = (MPI_Aint)(offset + size);
    MPIR_Segment_pack(((struct layout*)layout)->segment, (MPI_Aint)offset, &end, output);
    return (size_t)end - offset;
}

size_t mpisecure_host_unpack(void* layout, size_t offset, const void* input, size_t size) {
    MPI_Aint end = (MPI_Aint)(offset + size);
    MPIR_Segment_unpack(((struct layout*)layout)->segment, (MPI_Aint)offset, &end, input);
    return (size_t)end - offset;
}

void mpisecure_host_release(void* layout) {
    struct layout* own = layout;
    MPIR_Segment_free(own->segment);
    MPIR_Datatype_release_if_not_builtin(own->type);
    MPL_free(own);
}

/* Gives the address of the elements, in new memory that is aligned as the program's would be. */
static char* unpack_aside(const struct mpisecure_type* type, const void* packed, MPI_Aint count,
                          void** memory) {
    enum { ALIGNMENT = _Alignof(max_align_t) };
    MPI_Aint lowest = 0;
    MPI_Aint span = 0;
    MPIR_Type_get_true_extent_impl(type->handle, &lowest, &span);
    const MPI_Aint last = (count - 1) * type->extent;
    lowest += MPL_MIN(last, 0);
    *memory = MPIDI_SECURE_allocate((size_t)(span + labs(last) + ALIGNMENT));
    char* elements = MPIR_get_contig_ptr(*memory, (lowest & (ALIGNMENT - 1)) - lowest);
    MPI_Aint moved = 0;
    MPIDI_SECURE_check(MPIR_Typerep_unpack(packed, count * (MPI_Aint)type->size, elements, count,
                                           type->handle, 0, &moved));
    return elements;
}

void mpisecure_host_combine(int operation, const struct mpisecure_type* type, const void* in,
                            void* in_out, size_t count) {
    if (type->contiguous) {
        MPIDI_SECURE_check(MPIR_Reduce_local(MPIR_get_contig_ptr(in, -type->lower_bound),
                                             MPIR_get_contig_ptr(in_out, -type->lower_bound),
                                             (MPI_Aint)count, type->handle, operation));
        return;
    }
    void* memory[2];
    const char* operand = unpack_aside(type, in, (MPI_Aint)count, &memory[0]);
    char* sum = unpack_aside(type, in_out, (MPI_Aint)count, &memory[1]);
    MPI_Aint moved = 0;
    MPIDI_SECURE_check(MPIR_Reduce_local(operand, sum, (MPI_Aint)count, type->handle, operation));
    MPIDI_SECURE_check(MPIR_Typerep_pack(sum, (MPI_Aint)count, type->handle, 0, in_out,
                                         (MPI_Aint)(count * type->size), &moved));
    MPL_free(memory[0]);
    MPL_free(memory[1]);
}
