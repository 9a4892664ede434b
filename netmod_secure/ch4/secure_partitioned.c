/* Partitioned calls. Each round is one message, which leaves when the last partition is ready.
 *
 * The requests match in the order in which they were made, and not started. So a receiver gives
 * each of its own a number, the channel, and sends that to the sender in a message with the
 * program's tag. The rounds then have the channel for an envelope. */
#include "secure_impl.h"

#include <secure_noinline.h>

#define PART(request, field) MPIDI_PART_REQUEST(request, field)
/* Zero while a sender has yet to learn it. */
#define CHANNEL_OF(request) PART(request, netmod.secure.channel)
#define UNREADY_OF(request) PART(request, netmod.secure.unready)

static struct mpisecure_envelope envelope_of_round(const MPIR_Request* request) {
    enum { TAG_BITS = 31 };
    return (struct mpisecure_envelope){MPIDI_SECURE_PARTITIONS_CONTEXT,
                                       (int32_t)(CHANNEL_OF(request) >> TAG_BITS),
                                       (int32_t)(CHANNEL_OF(request) & INT32_MAX), 0};
}

static struct mpisecure_data data_of_round(const MPIR_Request* request) {
    return MPIDI_SECURE_data_of(PART(request, buffer),
                                PART(request, count) * request->u.part.partitions,
                                PART(request, datatype));
}

/* The core holds a reference until it has called. */
static struct mpisecure_completion
completion_for(MPIR_Request* request, void (*done)(void*, const struct mpisecure_status*)) {
    MPIR_Request_add_ref(request);
    return (struct mpisecure_completion){done, request, MPISECURE_AFTER_POLL};
}

static void end_round(void* request, const struct mpisecure_status* status) {
    MPIR_cc_set(((MPIR_Request*)request)->cc_ptr, 0);
    MPIR_Request_free(request);
}

static void on_received(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    MPI_Aint size = 0;
    MPIR_Datatype_get_size_macro(PART(request, datatype), size);
    size *= PART(request, count) * request->u.part.partitions;
    MPIR_STATUS_SET_COUNT(request->status, (MPI_Count)status->received);
    request->status.MPI_ERROR =
        status->sent == (size_t)size
            ? MPI_SUCCESS
            : MPIDI_SECURE_error(status->sent > (size_t)size ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER,
                                 "a partitioned send and its receive have different sizes");
    end_round(request, status);
}

static void send_if_ready(MPIR_Request* request) {
    if (UNREADY_OF(request) != 0 || CHANNEL_OF(request) == 0 || MPIR_Request_is_complete(request))
        return;
    UNREADY_OF(request) = -1;
    const struct mpisecure_envelope envelope = envelope_of_round(request);
    const struct mpisecure_data data = data_of_round(request);
    mpisecure_send(MPIDI_SECURE_peer_of(request->comm, PART(request, u.send.dest)), &envelope,
                   &data, false, completion_for(request, end_round));
}

/* The progress thread may store the number at any time, so it has a place of its own until then. */
struct awaited_channel {
    uint64_t channel;
    MPIR_Request* request;
};

static void on_channel(void* context, const struct mpisecure_status* status) {
    const struct awaited_channel awaited = *(struct awaited_channel*)context;
    MPL_free(context);
    CHANNEL_OF(awaited.request) = awaited.channel;
    send_if_ready(awaited.request);
    MPIR_Request_free(awaited.request);
}

static MPIR_Request* make_request(MPIR_Request_kind_t kind, const void* buffer, int partitions,
                                  MPI_Aint count, MPI_Datatype type, MPIR_Comm* comm) {
    MPIR_Request* request = MPIR_Request_create_from_pool(kind, 0, 1);
    request->comm = comm;
    MPIR_Comm_add_ref(comm);
    MPIR_Datatype_add_ref_if_not_builtin(type);
    PART(request, buffer) = (void*)buffer;
    PART(request, count) = count;
    PART(request, datatype) = type;
    CHANNEL_OF(request) = 0;
    request->u.part.partitions = partitions;
    MPIR_Part_request_inactivate(request);
    MPIR_cc_set(request->cc_ptr, 0);
    return request;
}

int MPIDI_SECURE_mpi_psend_init(const void* buf, int partitions, MPI_Aint count,
                                MPI_Datatype datatype, int rank, int tag, MPIR_Comm* comm,
                                MPIR_Info* info, MPIDI_av_entry_t* av, MPIR_Request** req_p) {
    MPIR_Request* request = *req_p =
        make_request(MPIR_REQUEST_KIND__PART_SEND, buf, partitions, count, datatype, comm);
    PART(request, u.send.dest) = rank;
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct awaited_channel* awaited = MPIDI_SECURE_allocate(sizeof *awaited);
    *awaited = (struct awaited_channel){0, request};
    MPIR_Request_add_ref(request);
    mpisecure_receive(
        &(struct mpisecure_envelope){MPIDI_SECURE_CHANNELS_CONTEXT + comm->recvcontext_id, rank,
                                     tag, 0},
        &(struct mpisecure_data){&awaited->channel, sizeof awaited->channel, NULL},
        (struct mpisecure_completion){on_channel, awaited, MPISECURE_AFTER_POLL});
    return MPI_SUCCESS;
}

static void on_channel_sent(void* request, const struct mpisecure_status* status) {
    MPIR_Request_free(request);
}

int MPIDI_SECURE_mpi_precv_init(void* buf, int partitions, MPI_Aint count, MPI_Datatype datatype,
                                int rank, int tag, MPIR_Comm* comm, MPIR_Info* info,
                                MPIDI_av_entry_t* av, MPIR_Request** req_p) {
    static uint64_t channels;
    MPIR_Request* request = *req_p =
        make_request(MPIR_REQUEST_KIND__PART_RECV, buf, partitions, count, datatype, comm);
    request->status.MPI_SOURCE = rank;
    request->status.MPI_TAG = tag;
    if (rank == MPI_PROC_NULL) {
        MPIR_Status_set_procnull(&request->status);
        return MPI_SUCCESS;
    }
    CHANNEL_OF(request) = ++channels;
    mpisecure_send(MPIDI_SECURE_peer_of(comm, rank),
                   &(struct mpisecure_envelope){MPIDI_SECURE_CHANNELS_CONTEXT + comm->context_id,
                                                comm->rank, tag, 0},
                   &(struct mpisecure_data){&CHANNEL_OF(request), sizeof CHANNEL_OF(request), NULL},
                   false, completion_for(request, on_channel_sent));
    return MPI_SUCCESS;
}

int MPIDI_SECURE_start_partitioned(MPIR_Request* request) {
    if (request->kind == MPIR_REQUEST_KIND__PART_SEND) {
        MPIR_cc_set(request->cc_ptr, PART(request, u.send.dest) != MPI_PROC_NULL);
        UNREADY_OF(request) = request->u.part.partitions;
        send_if_ready(request);
    } else if (CHANNEL_OF(request) != 0) {
        MPIR_cc_set(request->cc_ptr, 1);
        const struct mpisecure_envelope pattern = envelope_of_round(request);
        const struct mpisecure_data data = data_of_round(request);
        mpisecure_receive(&pattern, &data, completion_for(request, on_received));
    }
    return MPI_SUCCESS;
}

int MPIDI_SECURE_ready_partitions(int count, MPIR_Request* request) {
    if (count > MPL_MAX(UNREADY_OF(request), 0))
        return MPIDI_SECURE_error(MPI_ERR_ARG, "a partition is marked as ready twice");
    UNREADY_OF(request) -= count;
    send_if_ready(request);
    if (UNREADY_OF(request) == 0 && !MPIR_Request_is_complete(request))
        MPIDI_SECURE_progress(); /* the channel may have come */
    return MPI_SUCCESS;
}
