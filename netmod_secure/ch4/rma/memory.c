/* The memory of allocated and shared windows. It is private, unless the window is shared or SCOPE
 * leaves a host's own traffic unsealed. */
#include "rma.h"

#include <mpidu_shm.h>
#include <sys/mman.h>

void* MPIDI_SECURE_mpi_alloc_mem(MPI_Aint size, MPIR_Info* info) {
    return MPIDIG_mpi_alloc_mem(size, info);
}

int MPIDI_SECURE_mpi_free_mem(void* ptr) {
    return MPIDIG_mpi_free_mem(ptr);
}

/* Null in every rank unless all can map it. The file has no name, so /dev/shm does not limit it. */
static void* map_memory_file(size_t size, MPIR_Comm* host) {
    struct mpisecure_segment segment = {.size = size, .descriptor = -1};
    int file = host->rank == 0 ? mpisecure_make_segment(&segment) : -1;
    MPIR_Errflag_t failed = MPIR_ERR_NONE;
    MPIDI_SECURE_check(MPIR_Bcast(&segment, sizeof segment, MPI_BYTE, 0, host, &failed));
    if (host->rank != 0 && segment.descriptor != -1)
        file = mpisecure_open_segment(&segment);
    void* memory =
        file != -1 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    int64_t any_has_failed = memory == MAP_FAILED;
    agree_on_largest(&any_has_failed, 1, host);
    if (file != -1)
        close(file);
    if (any_has_failed && memory != MAP_FAILED)
        munmap(memory, size);
    return any_has_failed ? NULL : memory;
}

static int map_parts(MPIR_Win* win, MPIR_Comm* host, struct mpisecure_window_shape* shape) {
    const bool is_shared = win->create_flavor == MPI_WIN_FLAVOR_SHARED;
    const size_t count = (size_t)host->local_size;
    struct mpisecure_part* parts = MPIDI_SECURE_allocate(count * sizeof *parts);
    shape->parts = memset(parts, 0, count * sizeof *parts);
    shape->part_count = count;
    struct mpisecure_part* own = &parts[host->rank];
    own->rank = shape->rank;
    own->may_map = is_shared ||
                   (mpisecure_may_map_windows() && wanted_alignment(win) <= (size_t)getpagesize());
    own->begins_page = !is_shared || wants_pages_of_its_own(win);
    own->size = shape->length;
    gather_in_place(parts, sizeof *parts, host);
    for (size_t index = 0; index < count; index++)
        if (!parts[index].may_map)
            return MPI_SUCCESS;

    const size_t size = mpisecure_segment_size(parts, count);
    shape->segment = map_memory_file(size, host);
    SEGMENT_SIZE_OF(win) = shape->segment != NULL ? (int64_t)size : 0;
    /* Ranks in containers of their own may see no file of each other's but those in /dev/shm. */
    bool has_failed = false;
    if (shape->segment == NULL && is_shared &&
        (MPIDU_shm_alloc(host, size, &shape->segment, &has_failed) != MPI_SUCCESS || has_failed))
        return MPIDI_SECURE_error(MPI_ERR_NO_MEM, "cannot map the memory of a shared window");
    SEGMENT_OF(win) = shape->segment;
    return MPI_SUCCESS;
}

int find_memory(MPIR_Win* win, struct mpisecure_window_shape* shape) {
    /* MPICH finds no hosts in a communicator that spans worlds. */
    MPIR_Comm* host = win->comm_ptr->node_comm;
    MPIR_Comm* split = NULL;
    if (win->create_flavor == MPI_WIN_FLAVOR_SHARED && MPIDI_SECURE_spans_worlds(win->comm_ptr)) {
        MPIDI_SECURE_check(MPIDI_SECURE_split_by_host(win->comm_ptr, 0, &split));
        host = split;
    }
    const int error =
        host != NULL && host->local_size > 1 ? map_parts(win, host, shape) : MPI_SUCCESS;
    if (split != NULL)
        MPIR_Comm_release(split);
    if (error != MPI_SUCCESS || shape->segment != NULL || shape->length == 0)
        return error;
    return posix_memalign(&shape->base, wanted_alignment(win), shape->length) == 0
               ? MPI_SUCCESS
               : MPIDI_SECURE_error(MPI_ERR_NO_MEM, "there is no memory for a window of that size");
}

void free_memory(MPIR_Win* win) {
    if (SEGMENT_SIZE_OF(win) != 0)
        munmap(SEGMENT_OF(win), (size_t)SEGMENT_SIZE_OF(win));
    else if (SEGMENT_OF(win) != NULL)
        MPIDI_SECURE_check(MPIDU_shm_free(SEGMENT_OF(win)));
    else if (win->create_flavor == MPI_WIN_FLAVOR_ALLOCATE ||
             win->create_flavor == MPI_WIN_FLAVOR_SHARED)
        MPL_free(win->base);
}
