/* MPI's point-to-point requests, over the core's operations. */
#include "runtime/upcalls.h"
#include "secure_collectives.h"

/* Collectives flag errors in a tag's top bits, which are delivered but not matched on. */
enum { MARKS_SHIFT = MPIR_TAG_BITS_DEFAULT - MPIR_TAG_ERROR_BITS };

static struct mpisecure_envelope envelope_of(int context, int source, int tag) {
    const struct mpisecure_envelope envelope = {
        .context = (uint32_t)context,
        .source = source == MPI_ANY_SOURCE ? MPISECURE_ANY : source,
        .tag = tag == MPI_ANY_TAG ? MPISECURE_ANY : MPIR_TAG_MASK_ERROR_BITS(tag),
        .marks = (uint8_t)(tag == MPI_ANY_TAG ? 0 : (uint32_t)tag >> MARKS_SHIFT),
    };
    return envelope;
}

/* One reference is the caller's and one the core's. The communicator is held so that
 * its context cannot be reused, and its error handler is there for MPI_Wait. */
static MPIR_Request* new_request(MPIR_Request_kind_t kind, MPIR_Comm* comm) {
    MPIR_Request* request = MPIR_Request_create_from_pool(kind, 0, 2);
    request->comm = comm;
    if (comm != NULL)
        MPIR_Comm_add_ref(comm);
    return request;
}

static void describe(MPI_Status* status, const struct mpisecure_status* from) {
    status->MPI_SOURCE = from->envelope.source;
    status->MPI_TAG = from->envelope.tag | (int)((uint32_t)from->envelope.marks << MARKS_SHIFT);
    MPIR_STATUS_SET_COUNT(*status, (MPI_Count)from->received);
    MPIR_STATUS_SET_CANCEL_BIT(*status, from->outcome == MPISECURE_CANCELLED);
}

__attribute__((cold, noinline)) static int error_of(const struct mpisecure_status* from) {
    if (from->outcome == MPISECURE_MISMATCHED)
        return MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__,
                                    MPI_ERR_TYPE, "**dtypemismatch", 0);
    return MPIR_Err_create_code(
        MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__, MPI_ERR_TRUNCATE, "**truncate",
        "**truncate %d %d %d %d", from->envelope.source, from->envelope.tag,
        (int)MPL_MIN(from->sent, INT_MAX), (int)MPL_MIN(from->received, INT_MAX));
}

void MPIDI_SECURE_set_status(MPI_Status* status, const struct mpisecure_status* from) {
    describe(status, from);
    if (from->outcome == MPISECURE_TRUNCATED || from->outcome == MPISECURE_MISMATCHED)
        status->MPI_ERROR = error_of(from);
}

static void on_sent(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    MPIR_STATUS_SET_CANCEL_BIT(request->status, status->outcome == MPISECURE_CANCELLED);
    MPID_Request_complete(request);
}

static void on_received(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    MPIDI_SECURE_set_status(&request->status, status);
    MPID_Request_complete(request);
}

/* A gathered message has been copied, so its send could be complete. It is not until the next
 * progress, so that waiting for it sends the burst. All share one request, as sends that are
 * complete at once share MPICH's. */
static MPIR_Request* gathered;

static MPIR_Request* share_gathered_request(void) {
    if (gathered != NULL) {
        MPIR_Request_add_ref(gathered);
    } else {
        gathered = new_request(MPIR_REQUEST_KIND__SEND, NULL);
        MPIDI_SECURE_OPERATION(gathered) = NULL;
    }
    return gathered;
}

void MPIDI_SECURE_progress(void) {
    if (gathered != NULL)
        MPID_Request_complete(gathered);
    gathered = NULL;
    mpisecure_progress();
    if (MPIDI_SECURE_running_collectives != NULL)
        MPIDI_SECURE_step_collectives();
    if (MPIDI_SECURE_unused_types != NULL)
        MPIDI_SECURE_free_unused_types();
}

MPIR_Request* MPIDI_SECURE_start_send(struct mpisecure_peer* to,
                                      const struct mpisecure_envelope* envelope,
                                      const struct mpisecure_data* data, bool synchronous,
                                      MPIR_Comm* comm) {
    const enum mpisecure_sent sent =
        synchronous ? MPISECURE_NOT_SENT
                    : mpisecure_try_send(to, envelope, data, MPISECURE_UNTIL_WAIT);
    if (sent == MPISECURE_SENT)
        return MPIR_Request_create_complete(MPIR_REQUEST_KIND__SEND);
    if (sent == MPISECURE_GATHERED)
        return share_gathered_request();
    MPIR_Request* request = new_request(MPIR_REQUEST_KIND__SEND, comm);
    MPIDI_SECURE_OPERATION(request) =
        mpisecure_send(to, envelope, data, synchronous,
                       (struct mpisecure_completion){on_sent, request, MPISECURE_AFTER_POLL});
    return request;
}

int MPIDI_SECURE_send(const void* buffer, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                      MPIR_Comm* comm, int context_offset, bool synchronous,
                      MPIR_Request** request) {
    const struct mpisecure_envelope envelope =
        envelope_of(comm->context_id + context_offset, comm->rank, tag);
    const struct mpisecure_data data = MPIDI_SECURE_data_of(buffer, count, type);
    *request = MPIDI_SECURE_start_send(MPIDI_SECURE_peer_of(comm, rank), &envelope, &data,
                                       synchronous, comm);
    return MPI_SUCCESS;
}

bool MPIDI_SECURE_send_in_line(const void* buffer, MPI_Aint count, MPI_Datatype type, int rank,
                               int tag, MPIR_Comm* comm, int context_offset) {
    if (!HANDLE_IS_BUILTIN(type) || rank == MPI_PROC_NULL || MPIDI_is_self_comm(comm))
        return false;
    const struct mpisecure_envelope envelope =
        envelope_of(comm->context_id + context_offset, comm->rank, tag);
    const struct mpisecure_data data = MPIDI_SECURE_data_of(buffer, count, type);
    return mpisecure_try_send(MPIDI_SECURE_peer_of(comm, rank), &envelope, &data,
                              MPISECURE_IN_A_ROW) != MPISECURE_NOT_SENT;
}

int MPIDI_SECURE_cancel_send(MPIR_Request* request) {
    if (!MPIR_Request_is_complete(request) && MPIDI_SECURE_OPERATION(request) != NULL)
        mpisecure_cancel_send(MPIDI_SECURE_OPERATION(request));
    return MPI_SUCCESS;
}

MPIR_Request* MPIDI_SECURE_start_receive(const struct mpisecure_envelope* pattern,
                                         const struct mpisecure_data* data, MPIR_Comm* comm) {
    MPIR_Request* request = new_request(MPIR_REQUEST_KIND__RECV, comm);
    MPIDI_SECURE_OPERATION(request) = mpisecure_receive(
        pattern, data, (struct mpisecure_completion){on_received, request, MPISECURE_AFTER_POLL});
    return request;
}

int MPIDI_SECURE_receive(void* buffer, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                         MPIR_Comm* comm, int context_offset, MPIR_Request** request) {
    const struct mpisecure_envelope pattern =
        envelope_of(comm->recvcontext_id + context_offset, rank, tag);
    const struct mpisecure_data data = MPIDI_SECURE_data_of(buffer, count, type);
    *request = MPIDI_SECURE_start_receive(&pattern, &data, comm);
    return MPI_SUCCESS;
}

struct awaited {
    MPI_Status* status;
    int error;
    bool has_ended;
};

static void on_awaited(void* context, const struct mpisecure_status* status) {
    struct awaited* awaited = context;
    if (awaited->status != MPI_STATUS_IGNORE)
        describe(awaited->status, status);
    if (status->outcome != MPISECURE_DONE)
        awaited->error = error_of(status);
    awaited->has_ended = true;
}

int MPIDI_SECURE_receive_in_line(void* buffer, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                                 MPIR_Comm* comm, int context_offset, MPI_Status* status) {
    const struct mpisecure_envelope pattern =
        envelope_of(comm->recvcontext_id + context_offset, rank, tag);
    const struct mpisecure_data data = MPIDI_SECURE_data_of(buffer, count, type);
    struct awaited awaited = {status, MPI_SUCCESS, false};
    mpisecure_receive_blocking(
        &pattern, &data, &(struct mpisecure_completion){on_awaited, &awaited, MPISECURE_IN_LINE});
    if (awaited.has_ended)
        return awaited.error;
    MPIR_Comm_add_ref(comm); /* as a request would */
    for (MPIDI_SECURE_progress(); !awaited.has_ended;)
        MPIDI_SECURE_wait_a_round();
    MPIR_Comm_release(comm);
    return awaited.error;
}

int MPIDI_SECURE_cancel_receive(MPIR_Request* request) {
    if (!MPIR_Request_is_complete(request) && MPIDI_SECURE_OPERATION(request) != NULL)
        mpisecure_cancel_receive(MPIDI_SECURE_OPERATION(request));
    return MPI_SUCCESS;
}

int MPIDI_SECURE_probe(int rank, int tag, MPIR_Comm* comm, int context_offset, int* found,
                       MPIR_Request** message, MPI_Status* status) {
    const struct mpisecure_envelope pattern =
        envelope_of(comm->recvcontext_id + context_offset, rank, tag);
    struct mpisecure_status about;
    if (message == NULL) {
        *found = mpisecure_probe(&pattern, &about);
    } else {
        struct mpisecure_message* unexpected = mpisecure_matched_probe(&pattern, &about);
        *found = unexpected != NULL;
        *message = NULL;
        if (unexpected != NULL) {
            *message = new_request(MPIR_REQUEST_KIND__MPROBE, comm);
            MPIDI_SECURE_OPERATION(*message) = unexpected;
        }
    }
    if (*found && status != MPI_STATUS_IGNORE)
        MPIDI_SECURE_set_status(status, &about);
    return MPI_SUCCESS;
}

int MPIDI_SECURE_receive_matched(void* buffer, MPI_Aint count, MPI_Datatype type,
                                 MPIR_Request* message) {
    struct mpisecure_message* unexpected = MPIDI_SECURE_OPERATION(message);
    const struct mpisecure_data data = MPIDI_SECURE_data_of(buffer, count, type);
    MPIDI_SECURE_OPERATION(message) = NULL; /* it has matched, so it cannot be cancelled */
    mpisecure_receive_matched(
        unexpected, &data,
        (struct mpisecure_completion){on_received, message, MPISECURE_AFTER_POLL});
    return MPI_SUCCESS;
}
