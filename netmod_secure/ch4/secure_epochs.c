/* MPI_Win_post and MPI_Win_complete. ch4 only starts their messages, and no later call waits for
 * those. So one that was still queued would hold up its peer until this rank's next MPI call. */
#include "secure_impl.h"

static _Thread_local int unsent;

static void on_sent(void* count, const struct mpisecure_status* status) {
    --*(int*)count;
}

struct mpisecure_completion MPIDI_SECURE_count_epoch_message(int handler) {
    if (handler != MPIDIG_WIN_POST && handler != MPIDIG_WIN_COMPLETE)
        return (struct mpisecure_completion){NULL, NULL, MPISECURE_AFTER_POLL};
    unsent++;
    return (struct mpisecure_completion){on_sent, &unsent, MPISECURE_AFTER_POLL};
}

static int wait_until_sent(int mpi_errno) {
    while (unsent != 0)
        MPIDI_SECURE_wait_a_round();
    return mpi_errno;
}

int MPIDI_SECURE_win_post(MPIR_Group* group, int assertions, MPIR_Win* win) {
    return wait_until_sent(MPIDIG_mpi_win_post(group, assertions, win));
}

int MPIDI_SECURE_win_complete(MPIR_Win* win) {
    return wait_until_sent(MPIDIG_mpi_win_complete(win));
}
