/* Starting and stopping. */
#include "runtime/upcalls.h"
#include "secure_impl.h"

#include <secure_noinline.h>

int MPIDI_SECURE_init_local(int* tag_bits) {
    const struct mpisecure_placement placement = {
        .job_name = MPIDI_SECURE_name_next_start(),
        .rank = (uint32_t)MPIR_Process.rank,
        .size = (uint32_t)MPIR_Process.size,
        .ranks_on_host = (uint32_t)MPIR_Process.local_size,
        .spawned = MPIR_Process.has_parent != 0,
        .rank_on_host = (uint32_t)MPIR_Process.local_rank,
        .first_rank_on_host = (uint32_t)MPIR_Process.node_local_map[0],
        .nodes = MPIR_Process.node_map};
    for (int rank = 0; rank < MPIR_Process.size; rank++)
        MPIDIU_get_av(0, rank).netmod.secure.peer = NULL;
    MPIDI_SECURE_carry_counters();
    *tag_bits = MPIR_TAG_BITS_DEFAULT;
    const char* failure = mpisecure_start(&placement);
    MPIDI_SECURE_refresh_protection();
    if (failure == NULL)
        return MPI_SUCCESS;
    /* The other ranks wait for this one, which may carry on after an error. */
    if (MPIR_Process.size > 1)
        mpisecure_upcall_fail(failure);
    mpisecure_upcall_note(failure); /* MPICH cuts the text of an error short */
    return MPIDI_SECURE_error(MPI_ERR_OTHER, failure);
}

int MPIDI_SECURE_init_world(void) {
    if (!MPIDI_SECURE_started_alone)
        mpisecure_check_agreement();
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_finalize_hook(void) {
    MPIDI_SECURE_progress(); /* the program may have freed a gathered send's request */
    mpisecure_stop();
    MPIDI_SECURE_forget_runs();
    return MPI_SUCCESS;
}
