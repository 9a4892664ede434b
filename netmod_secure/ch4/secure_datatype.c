/* Buffers and datatypes, as the core sees them. */
#include "secure_datatype.h"

#include "runtime/upcalls.h"

#include <dataloop.h>
#include <sys/mman.h>

/* The segment remembers its place, so each record costs only its own bytes. */
struct layout {
    MPIR_Segment* segment;
    MPI_Datatype held; /* or MPI_DATATYPE_NULL */
};

static struct layout* make_layout(const void* buffer, MPI_Aint count, MPI_Datatype type) {
    struct layout* layout = MPIDI_SECURE_allocate(sizeof *layout);
    *layout = (struct layout){MPIR_Segment_alloc(buffer, count, type), MPI_DATATYPE_NULL};
    if (layout->segment == NULL)
        mpisecure_out_of_memory();
    return layout;
}

struct mpisecure_data MPIDI_SECURE_derived_data_of(const void* buffer, MPI_Aint count,
                                                   MPI_Datatype type) {
    struct mpisecure_data data = {.address = (void*)buffer};
    if (count == 0)
        return data; /* the type may be MPI_DATATYPE_NULL then */
    MPIR_Datatype* description = NULL;
    MPIR_Datatype_get_ptr(type, description);
    data.size = (size_t)count * (size_t)description->size;
    if (data.size == 0 || description->is_contig) {
        data.address = MPIR_get_contig_ptr(buffer, description->true_lb);
        return data;
    }
    struct layout* layout = make_layout(buffer, count, type);
    layout->held = type;
    MPIR_Datatype_add_ref_if_not_builtin(type);
    data.layout = layout;
    return data;
}

/* It takes no reference, because the progress thread must not touch those. */
void* mpisecure_upcall_make_layout(void* address, size_t count, int type) {
    return make_layout(address, (MPI_Aint)count, type);
}

size_t mpisecure_upcall_pack(void* layout, size_t offset, void* output, size_t size) {
    MPI_Aint end = (MPI_Aint)(offset + size);
    MPIR_Segment_pack(((struct layout*)layout)->segment, (MPI_Aint)offset, &end, output);
    return (size_t)end - offset;
}

size_t mpisecure_upcall_unpack(void* layout, size_t offset, const void* input, size_t size) {
    MPI_Aint end = (MPI_Aint)(offset + size);
    MPIR_Segment_unpack(((struct layout*)layout)->segment, (MPI_Aint)offset, &end, input);
    return (size_t)end - offset;
}

void mpisecure_upcall_release(void* layout) {
    struct layout* own = layout;
    MPIR_Segment_free(own->segment);
    if (own->held != MPI_DATATYPE_NULL)
        MPIR_Datatype_release_if_not_builtin(own->held);
    MPL_free(own);
}

MPI_Aint MPIDI_SECURE_span(MPI_Datatype type, MPI_Aint count, MPI_Aint* lowest) {
    MPI_Aint extent = 0;
    MPI_Aint one = 0;
    MPIR_Datatype_get_extent_macro(type, extent);
    MPIR_Type_get_true_extent_impl(type, lowest, &one);
    if (count == 0)
        return 0;
    const MPI_Aint last = (count - 1) * extent;
    *lowest += MPL_MIN(last, 0);
    return one + labs(last);
}

/* Room for items in their type's layout. */
struct scratch {
    void* memory;
    size_t size;
    void* items;
};

/* One item's parts can be terabytes apart, as on the heap and on the stack. Beyond this size, only
 * the pages that hold data count against the system's memory. */
enum { LARGEST_RESERVED = 32 << 20 };

/* The items are aligned as the program's would be. An operation may assign whole structs, and so
 * touch `margin` bytes of padding around the data. */
static struct scratch make_scratch(MPI_Datatype type, MPI_Aint count, MPI_Aint margin) {
    enum { ALIGNMENT = 64 };
    MPI_Aint lowest = 0;
    const size_t size = (size_t)(MPIDI_SECURE_span(type, count, &lowest) + 2 * margin + ALIGNMENT);
    void* memory = size <= LARGEST_RESERVED
                       ? MPIDI_SECURE_allocate(size)
                       : mmap(NULL, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        char message[128] = "";
        (void)snprintf(message, sizeof message,
                       "out of address space for a reduction whose datatype spans %zu bytes", size);
        mpisecure_upcall_fail(message);
    }
    const MPI_Aint offset = margin - lowest;
    const MPI_Aint spare = -((MPI_Aint)memory + offset) & (ALIGNMENT - 1);
    return (struct scratch){memory, size, MPIR_get_contig_ptr(memory, offset + spare)};
}

static void free_scratch(const struct scratch* scratch) {
    if (scratch->size <= LARGEST_RESERVED)
        MPL_free(scratch->memory);
    else
        munmap(scratch->memory, scratch->size);
}

void MPIDI_SECURE_combine_packed(MPI_Op op, MPI_Datatype type, const void* in, void* in_out,
                                 MPI_Aint count, MPI_Aint most) {
    enum { BATCH_BYTES = 64 << 10, LARGEST_MARGIN = 4096 };
    MPI_Aint size = 0;
    MPI_Aint extent = 0;
    MPIR_Datatype_get_size_macro(type, size);
    MPIR_Datatype_get_extent_macro(type, extent);
    if (size == 0)
        return;
    const MPI_Aint step = labs(extent);
    const MPI_Aint batch = MPL_MIN(MPL_MIN(count, most), 1 + BATCH_BYTES / MPL_MAX(step, 1));
    const struct scratch operand = make_scratch(type, batch, MPL_MIN(step, LARGEST_MARGIN));
    const struct scratch sum = make_scratch(type, batch, MPL_MIN(step, LARGEST_MARGIN));
    for (MPI_Aint done = 0; done < count; done += batch) {
        const MPI_Aint items = MPL_MIN(batch, count - done);
        const MPI_Aint bytes = items * size;
        const char* from = (const char*)in + done * size;
        char* to = (char*)in_out + done * size;
        MPIDI_SECURE_check(MPIR_Localcopy(from, bytes, MPI_BYTE, operand.items, items, type));
        MPIDI_SECURE_check(MPIR_Localcopy(to, bytes, MPI_BYTE, sum.items, items, type));
        MPIDI_SECURE_check(MPIR_Reduce_local(operand.items, sum.items, items, type, op));
        MPIDI_SECURE_check(MPIR_Localcopy(sum.items, items, type, to, bytes, MPI_BYTE));
    }
    free_scratch(&operand);
    free_scratch(&sum);
}

void mpisecure_upcall_combine(int operation, const struct mpisecure_type* type, const void* in,
                              void* in_out, size_t count) {
    if (type->contiguous && type->lower_bound == 0)
        MPIDI_SECURE_check(MPIR_Reduce_local(in, in_out, (MPI_Aint)count, type->handle, operation));
    else
        MPIDI_SECURE_combine_packed(operation, type->handle, in, in_out, (MPI_Aint)count,
                                    (MPI_Aint)count);
}
