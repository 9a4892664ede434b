/* A window's synchronisation calls. */
#include "rma.h"

static int rank_for_core(int rank) {
    return rank == MPI_ANY_SOURCE ? MPISECURE_ANY : rank;
}

int MPIDI_SECURE_win_fence(int assertions, MPIR_Win* win) {
    return error_for(mpisecure_fence(CORE_OF(win), (assertions & MPI_MODE_NOSUCCEED) == 0));
}

static int begin_with_group(__typeof__(mpisecure_begin_access)* begin, MPIR_Group* group,
                            int assertions, MPIR_Win* win) {
    const int count = group->size;
    int* ranks = MPIDI_SECURE_allocate((2 * (size_t)count + 1) * sizeof *ranks);
    int* in_group = ranks + count;
    for (int index = 0; index < count; index++)
        in_group[index] = index;
    MPIR_Group* all = NULL;
    MPIDI_SECURE_check(MPIR_Comm_group_impl(win->comm_ptr, &all));
    int error = MPIR_Group_translate_ranks_impl(group, count, in_group, all, ranks);
    MPIR_Group_release(all);
    for (int index = 0; index < count && error == MPI_SUCCESS; index++)
        if (ranks[index] == MPI_UNDEFINED)
            error =
                MPIDI_SECURE_error(MPI_ERR_GROUP, "the group has a process that the window lacks");
    if (error == MPI_SUCCESS)
        error = error_for(begin(CORE_OF(win), (const uint32_t*)ranks, (size_t)count,
                                (assertions & MPI_MODE_NOCHECK) == 0));
    MPL_free(ranks);
    return error;
}

int MPIDI_SECURE_win_post(MPIR_Group* group, int assertions, MPIR_Win* win) {
    return begin_with_group(mpisecure_begin_exposure, group, assertions, win);
}

int MPIDI_SECURE_win_start(MPIR_Group* group, int assertions, MPIR_Win* win) {
    return begin_with_group(mpisecure_begin_access, group, assertions, win);
}

int MPIDI_SECURE_win_complete(MPIR_Win* win) {
    return error_for(mpisecure_end_access(CORE_OF(win)));
}

int MPIDI_SECURE_win_test(MPIR_Win* win, int* has_ended) {
    return error_for(mpisecure_end_exposure(CORE_OF(win), has_ended));
}

int MPIDI_SECURE_win_lock(int kind, int rank, int assertions, MPIR_Win* win) {
    const enum mpisecure_lock checked =
        kind == MPI_LOCK_EXCLUSIVE ? MPISECURE_EXCLUSIVE : MPISECURE_SHARED;
    return error_for(mpisecure_lock_window(
        CORE_OF(win), rank_for_core(rank),
        (assertions & MPI_MODE_NOCHECK) != 0 ? MPISECURE_UNCHECKED : checked));
}

int MPIDI_SECURE_win_unlock(int rank, MPIR_Win* win) {
    return error_for(mpisecure_unlock_window(CORE_OF(win), rank_for_core(rank)));
}

int MPIDI_SECURE_win_flush(int rank, MPIR_Win* win, bool is_local) {
    return error_for(mpisecure_flush(CORE_OF(win), rank_for_core(rank), is_local));
}

int MPIDI_SECURE_win_sync(MPIR_Win* win) {
    return error_for(mpisecure_sync(CORE_OF(win)));
}
