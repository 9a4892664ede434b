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
