/* ch4's active messages, which carry RMA and partitioned communication. */
#include "runtime/upcalls.h"
#include "secure_impl.h"

#define HANDLER_OF(request) ((request)->dev.ch4.am.netmod_am.secure.handler)

/* Each unanswered operation holds a request here and perhaps one at its target, where
 * those of all origins add up. They may take half of the target's requests. */
static bool too_many_unanswered(const MPIR_Request* request, const MPIR_Comm* comm) {
    enum { LEAST = 256, MOST = 4096, AT_A_TARGET = MPIDI_SECURE_MAX_REQUESTS / 2 };
    const int limit = MPL_MAX(LEAST, MPL_MIN(MOST, AT_A_TARGET / comm->remote_size));
    return request != NULL && request->completion_notification != NULL &&
           MPIR_cc_get(*request->completion_notification) > limit;
}

static void on_sent(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    MPIDI_SECURE_check(MPIDIG_global.origin_cbs[HANDLER_OF(request)](request));
}

static void on_received(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    MPIDI_SECURE_set_status(&request->status, status);
    MPIDI_SECURE_check(MPIDIG_REQUEST(request, req->target_cmpl_cb)(request));
}

int MPIDI_SECURE_send_active(MPIR_Comm* comm, int rank, int handler, const void* header,
                             MPI_Aint header_size, const void* buffer, MPI_Aint count,
                             MPI_Datatype type, MPIR_Request* request, bool reply) {
    struct mpisecure_peer* peer = MPIDI_SECURE_peer_of(comm, rank);
    const struct mpisecure_data data = MPIDI_SECURE_data_of(buffer, count, type);
    /* An epoch may hold any number of operations, and the queues may not. */
    while (!reply && !mpisecure_in_handler() && too_many_unanswered(request, comm)) {
        mpisecure_progress();
        MPID_THREAD_CS_YIELD(GLOBAL, MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX);
    }
    if (request != NULL)
        HANDLER_OF(request) = handler;
    mpisecure_send_active(
        peer, (uint16_t)handler, (struct mpisecure_bytes){header, (size_t)header_size}, &data,
        request != NULL ? (struct mpisecure_completion){on_sent, request, MPISECURE_AFTER_POLL}
                        : MPIDI_SECURE_count_epoch_message(handler));
    return MPI_SUCCESS;
}

struct mpisecure_completion mpisecure_upcall_active_arrived(uint16_t handler, void* header,
                                                            size_t size,
                                                            struct mpisecure_data* destination) {
    if (handler >= MPIDI_AM_HANDLERS_MAX || MPIDIG_global.target_msg_cbs[handler] == NULL)
        mpisecure_upcall_fail("a peer sent an active message for an unknown handler");
    MPIR_Request* request = NULL;
    MPIDI_SECURE_check(MPIDIG_global.target_msg_cbs[handler](header, NULL, (MPI_Aint)size,
                                                             MPIDIG_AM_ATTR__IS_ASYNC, &request));
    const struct mpisecure_completion completion = {request != NULL ? on_received : NULL, request,
                                                    MPISECURE_AFTER_POLL};
    if (request == NULL || size == 0)
        return completion;

    const MPIDIG_rreq_async_t* wanted = &MPIDIG_REQUEST(request, req->recv_async);
    if (wanted->recv_type == MPIDIG_RECV_DATATYPE)
        *destination =
            MPIDI_SECURE_data_of(MPIDIG_REQUEST(request, buffer), MPIDIG_REQUEST(request, count),
                                 MPIDIG_REQUEST(request, datatype));
    else if (wanted->recv_type == MPIDIG_RECV_CONTIG)
        *destination =
            (struct mpisecure_data){wanted->iov_one.iov_base, wanted->iov_one.iov_len, NULL};
    else
        mpisecure_upcall_fail("an active message's handler gave no place for its data");
    return completion;
}
