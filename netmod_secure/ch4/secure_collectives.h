/* Collective calls that the core may serve. */
#pragma once

#include "secure_impl.h"

struct MPIDI_SECURE_call {
    struct mpisecure_arguments arguments;
    bool not_ours;
    bool is_flat;         /* known once it has been left to MPICH */
    bool has_wrong_sizes; /* to send and to receive */

    /* The rest is for secure_collectives.c. */
    MPIR_Comm* comm;
    struct mpisecure_collective_op* op;
    MPIR_Request* request; /* null for a blocking call */
    int error;
    bool persistent;
    bool stepping;
    bool finished;
    struct MPIDI_SECURE_call* prev;
    struct MPIDI_SECURE_call* next;
};

/* Both are false if the call is left to MPICH. `yields` is for mpisecure_plan_collective. */
bool MPIDI_SECURE_run_collective(struct MPIDI_SECURE_call* call, MPIR_Comm* comm, bool yields,
                                 MPIR_Errflag_t earlier);
bool MPIDI_SECURE_request_collective(const struct MPIDI_SECURE_call* call, MPIR_Comm* comm,
                                     bool yields, enum mpisecure_form form, MPIR_Request** request);

/* Called from MPI_Start, which takes the request of that start, and from MPI_Request_free. */
MPIR_Request* MPIDI_SECURE_start_persistent(void* call);
void MPIDI_SECURE_free_persistent(void* call);

extern struct MPIDI_SECURE_call* MPIDI_SECURE_running_collectives;
/* After each round of progress. */
void MPIDI_SECURE_step_collectives(void);
