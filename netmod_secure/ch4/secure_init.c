/* Starting and stopping. */
#include "api/host.h"
#include "secure_impl.h"

#include <secure_noinline.h>

/* Everything starts here, because a session may never make MPI_COMM_WORLD. */
int MPIDI_SECURE_init_local(int* tag_bits) {
    const struct mpisecure_placement placement = {MPIR_pmi_job_id(), (uint32_t)MPIR_Process.rank,
                                                  (uint32_t)MPIR_Process.size,
                                                  (uint32_t)MPIR_Process.local_size};
    *tag_bits = MPIR_TAG_BITS_DEFAULT;
    const char* failure = mpisecure_start(&placement);
    MPIDI_SECURE_refresh_protection();
    if (failure == NULL)
        return MPI_SUCCESS;
    /* The other ranks wait for this one, which may carry on after an error. */
    if (MPIR_Process.size > 1)
        mpisecure_host_fail(failure);
    mpisecure_host_note(failure); /* MPICH cuts the text of an error short */
    return MPIDI_SECURE_error(MPI_ERR_OTHER, failure);
}

int MPIDI_SECURE_init_world(void) {
    mpisecure_check_agreement();
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_finalize_hook(void) {
    mpisecure_stop();
    return MPI_SUCCESS;
}
