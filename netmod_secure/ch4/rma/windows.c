/* Making and freeing windows. */
#include "rma.h"

struct mpisecure_peer* mpisecure_upcall_peer(void* comm, uint32_t rank) {
    return MPIDI_SECURE_peer_of(comm, (int)rank);
}

void mpisecure_upcall_window_barrier(void* comm) {
    MPIR_Errflag_t failed = MPIR_ERR_NONE;
    MPIDI_SECURE_check(MPIR_Barrier(comm, &failed));
}

void agree_on_largest(int64_t* values, int count, MPIR_Comm* comm) {
    MPIR_Errflag_t failed = MPIR_ERR_NONE;
    MPIDI_SECURE_check(
        MPIR_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX, comm, &failed));
}

void gather_in_place(void* items, size_t item_size, MPIR_Comm* comm) {
    MPIR_Errflag_t failed = MPIR_ERR_NONE;
    MPIDI_SECURE_check(MPIR_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, items,
                                      (MPI_Aint)item_size, MPI_BYTE, comm, &failed));
}

static void destroy(MPIR_Win* win) {
    if (CORE_OF(win) != NULL)
        mpisecure_free_window(CORE_OF(win));
    free_memory(win);
    MPIR_Info_free_impl(HINTS_OF(win));
    if (win->errhandler != NULL)
        MPIR_Errhandler_free_impl(win->errhandler);
    win->errhandler = NULL; /* a request may outlast the window */
    MPIR_Comm_release(win->comm_ptr);
    MPIR_Handle_obj_free(&MPIR_Win_mem, win);
}

/* An origin checks bounds itself, so it needs every rank's. Most windows have the same everywhere.
 * No rank gets through this before all have made their windows. */
static int share_extents(const MPIR_Win* win, int error) {
    MPIR_Comm* comm = win->comm_ptr;
    int64_t largest[] = {error != MPI_SUCCESS, win->size, -win->size, win->disp_unit,
                         -win->disp_unit};
    agree_on_largest(largest, sizeof largest / sizeof *largest, comm);
    if (largest[0] != 0)
        return error != MPI_SUCCESS
                   ? error
                   : MPIDI_SECURE_error(MPI_ERR_NO_MEM,
                                        "another rank has no memory for the window");
    const bool are_alike = largest[1] == -largest[2] && largest[3] == -largest[4];
    const size_t count = are_alike ? 1 : (size_t)comm->local_size;
    struct mpisecure_extent* extents = MPIDI_SECURE_allocate(count * sizeof *extents);
    extents[are_alike ? 0 : comm->rank] =
        (struct mpisecure_extent){(uint64_t)win->size, (uint64_t)win->disp_unit};
    if (!are_alike)
        gather_in_place(extents, sizeof *extents, comm);
    mpisecure_set_extents(CORE_OF(win), extents, count);
    MPL_free(extents);
    return MPI_SUCCESS;
}

/* `base` is the program's to give, or else ours. */
static int make_window(int flavour, void** base, MPI_Aint size, int unit, const MPIR_Info* info,
                       MPIR_Comm* programs_comm, MPIR_Win** made) {
    if (programs_comm->comm_kind != MPIR_COMM_KIND__INTRACOMM)
        return MPIDI_SECURE_error(MPI_ERR_COMM, "a window needs an intra-communicator");
    MPIR_Comm* comm = NULL;
    int error = MPIR_Comm_dup_impl(programs_comm, &comm);
    if (error != MPI_SUCCESS)
        return error;
    MPIR_Win* win = MPIR_Handle_obj_alloc(&MPIR_Win_mem);
    if (win == NULL)
        mpisecure_out_of_memory();
    *win = (MPIR_Win){.handle = win->handle,
                      .size = size,
                      .disp_unit = unit,
                      .comm_ptr = comm,
                      .create_flavor = flavour,
                      .model = MPI_WIN_UNIFIED};
    make_hints(win, info);
    struct mpisecure_window_shape shape = {.id = comm->context_id,
                                           .rank = (uint32_t)comm->rank,
                                           .size = (uint32_t)comm->local_size,
                                           .is_dynamic = flavour == MPI_WIN_FLAVOR_DYNAMIC,
                                           .length = (uint64_t)size};
    if (flavour == MPI_WIN_FLAVOR_ALLOCATE || flavour == MPI_WIN_FLAVOR_SHARED)
        error = find_memory(win, &shape);
    else
        shape.base = *base;
    if (error == MPI_SUCCESS) {
        win->dev.netmod.secure.state = mpisecure_make_window(&shape, comm);
        win->base = shape.segment != NULL && size != 0
                        ? mpisecure_find_part(CORE_OF(win), shape.rank, NULL)
                        : shape.base;
    }
    MPL_free((void*)shape.parts);
    error = share_extents(win, error);
    if (error != MPI_SUCCESS) {
        destroy(win);
        return error;
    }
    *base = win->base;
    *made = win;
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_create(void* base, MPI_Aint length, int disp_unit, MPIR_Info* info,
                                MPIR_Comm* comm_ptr, MPIR_Win** win_p) {
    return make_window(MPI_WIN_FLAVOR_CREATE, &base, length, disp_unit, info, comm_ptr, win_p);
}

int MPIDI_SECURE_mpi_win_allocate(MPI_Aint size, int disp_unit, MPIR_Info* info, MPIR_Comm* comm,
                                  void* baseptr, MPIR_Win** win_p) {
    return make_window(MPI_WIN_FLAVOR_ALLOCATE, baseptr, size, disp_unit, info, comm, win_p);
}

int MPIDI_SECURE_mpi_win_allocate_shared(MPI_Aint size, int disp_unit, MPIR_Info* info,
                                         MPIR_Comm* comm_ptr, void** baseptr_p, MPIR_Win** win_p) {
    return make_window(MPI_WIN_FLAVOR_SHARED, baseptr_p, size, disp_unit, info, comm_ptr, win_p);
}

int MPIDI_SECURE_mpi_win_create_dynamic(MPIR_Info* info, MPIR_Comm* comm, MPIR_Win** win_p) {
    void* base = MPI_BOTTOM;
    return make_window(MPI_WIN_FLAVOR_DYNAMIC, &base, 0, 1, info, comm, win_p);
}

int MPIDI_SECURE_mpi_win_free(MPIR_Win** win_p) {
    const int error = error_for(mpisecure_close_window(CORE_OF(*win_p)));
    if (error == MPI_SUCCESS)
        destroy(*win_p);
    return error;
}

static int not_dynamic(void) {
    return MPIDI_SECURE_error(MPI_ERR_RMA_FLAVOR, "only a dynamic window has attached memory");
}

int MPIDI_SECURE_mpi_win_attach(MPIR_Win* win, void* base, MPI_Aint size) {
    if (win->create_flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return not_dynamic();
    mpisecure_attach(CORE_OF(win), base, (size_t)size);
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_detach(MPIR_Win* win, const void* base) {
    if (win->create_flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return not_dynamic();
    mpisecure_detach(CORE_OF(win), base);
    return MPI_SUCCESS;
}

/* MPI_PROC_NULL stands for the first rank that has any memory. */
int MPIDI_SECURE_win_shared_query(MPIR_Win* win, int rank, MPI_Aint* size, int* unit, void* base) {
    const int last = rank == MPI_PROC_NULL ? win->comm_ptr->local_size - 1 : rank;
    *size = 0;
    for (int next = rank == MPI_PROC_NULL ? 0 : rank; next <= last && *size == 0; next++) {
        struct mpisecure_extent extent;
        void* part = mpisecure_find_part(CORE_OF(win), (uint32_t)next, &extent);
        *size = part != NULL ? (MPI_Aint)extent.size : 0;
        *unit = (int)extent.unit;
        *(void**)base = *size != 0 ? part : NULL;
    }
    return MPI_SUCCESS;
}
