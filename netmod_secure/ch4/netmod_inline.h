/* The functions that ch4 declares inline, for its generated function table. */
#pragma once

#include "secure_impl.h"

/* Most collectives are ch4's own, over our sends. Its one-sided calls only fill their places in the
 * table, since rma/bindings.h goes round them. */
#include <netmod_am_fallback_coll.h>
#include <netmod_am_fallback_rma.h>
#include <secure_noinline.h>

static inline int MPIDI_NM_progress(int vci, int blocking) {
    MPIDI_SECURE_progress();
    return MPI_SUCCESS;
}

static inline int MPIDI_NM_mpi_isend(const void* buf, MPI_Aint count, MPI_Datatype datatype,
                                     int rank, int tag, MPIR_Comm* comm, int context_offset,
                                     MPIDI_av_entry_t* addr, MPIR_Request** req_p) {
    return MPIDI_SECURE_send(buf, count, datatype, rank, tag, comm, context_offset, false, req_p);
}

static inline int MPIDI_NM_mpi_issend(const void* buf, MPI_Aint count, MPI_Datatype datatype,
                                      int rank, int tag, MPIR_Comm* comm, int context_offset,
                                      MPIDI_av_entry_t* addr, MPIR_Request** req_p) {
    return MPIDI_SECURE_send(buf, count, datatype, rank, tag, comm, context_offset, true, req_p);
}

static inline int MPIDI_NM_isend_coll(const void* buf, MPI_Aint count, MPI_Datatype datatype,
                                      int rank, int tag, MPIR_Comm* comm, int context_offset,
                                      MPIDI_av_entry_t* addr, MPIR_Request** req_p,
                                      MPIR_Errflag_t* errflag) {
    if (*errflag == MPIR_ERR_PROC_FAILED)
        MPIR_TAG_SET_PROC_FAILURE_BIT(tag);
    else if (*errflag != MPIR_ERR_NONE)
        MPIR_TAG_SET_ERROR_BIT(tag);
    return MPIDI_SECURE_send(buf, count, datatype, rank, tag, comm, context_offset, false, req_p);
}

static inline int MPIDI_NM_mpi_cancel_send(MPIR_Request* sreq) {
    return MPIDI_SECURE_cancel_send(sreq);
}

static inline int MPIDI_NM_mpi_irecv(void* buf, MPI_Aint count, MPI_Datatype datatype, int rank,
                                     int tag, MPIR_Comm* comm, int context_offset,
                                     MPIDI_av_entry_t* addr, MPIR_Request** req_p,
                                     MPIR_Request* partner) {
    return MPIDI_SECURE_receive(buf, count, datatype, rank, tag, comm, context_offset, req_p);
}

static inline int MPIDI_NM_mpi_imrecv(void* buf, MPI_Aint count, MPI_Datatype datatype,
                                      MPIR_Request* message) {
    return MPIDI_SECURE_receive_matched(buf, count, datatype, message);
}

static inline int MPIDI_NM_mpi_cancel_recv(MPIR_Request* rreq) {
    return MPIDI_SECURE_cancel_receive(rreq);
}

static inline int MPIDI_NM_mpi_iprobe(int source, int tag, MPIR_Comm* comm, int context_offset,
                                      MPIDI_av_entry_t* addr, int* flag, MPI_Status* status) {
    return MPIDI_SECURE_probe(source, tag, comm, context_offset, flag, NULL, status);
}

static inline int MPIDI_NM_mpi_improbe(int source, int tag, MPIR_Comm* comm, int context_offset,
                                       MPIDI_av_entry_t* addr, int* flag, MPIR_Request** message_p,
                                       MPI_Status* status) {
    return MPIDI_SECURE_probe(source, tag, comm, context_offset, flag, message_p, status);
}

static inline int MPIDI_NM_part_start(MPIR_Request* request) {
    return MPIDI_SECURE_start_partitioned(request);
}

static inline int MPIDI_NM_mpi_pready_range(int partition_low, int partition_high,
                                            MPIR_Request* request) {
    return MPIDI_SECURE_ready_partitions(partition_high - partition_low + 1, request);
}

static inline int MPIDI_NM_mpi_pready_list(int length, int array_of_partitions[],
                                           MPIR_Request* request) {
    return MPIDI_SECURE_ready_partitions(length, request);
}

static inline int MPIDI_NM_mpi_parrived(MPIR_Request* request, int partition, int* flag) {
    const int error = MPIR_Request_is_complete(request) ? MPI_SUCCESS : MPID_Progress_test(NULL);
    *flag = MPIR_Request_is_complete(request);
    return error;
}

/* Nothing sends ch4's active messages. */
#define NO_ACTIVE_MESSAGES(name, ...)                                                              \
    static inline int MPIDI_NM_##name(__VA_ARGS__, int src_vci, int dst_vci LAST_PARAMETER) {      \
        return MPIDI_SECURE_error(MPI_ERR_INTERN, "an active message was sent");                   \
    }
#define HEADER int handler_id, const void *am_hdr, MPI_Aint am_hdr_sz
#define PAYLOAD const void *data, MPI_Aint count, MPI_Datatype datatype
#define LAST_PARAMETER
NO_ACTIVE_MESSAGES(am_send_hdr, int rank, MPIR_Comm* comm, HEADER)
NO_ACTIVE_MESSAGES(am_send_hdr_reply, MPIR_Comm* comm, int src_rank, HEADER)
#undef LAST_PARAMETER
#define LAST_PARAMETER , MPIR_Request* sreq
NO_ACTIVE_MESSAGES(am_isend, int rank, MPIR_Comm* comm, HEADER, PAYLOAD)
NO_ACTIVE_MESSAGES(am_isend_reply, MPIR_Comm* comm, int src_rank, HEADER, PAYLOAD)

static inline MPI_Aint MPIDI_NM_am_hdr_max_sz(void) {
    return 0;
}

static inline bool MPIDI_NM_am_check_eager(MPI_Aint am_hdr_sz, MPI_Aint data_sz, const void* data,
                                           MPI_Aint count, MPI_Datatype datatype,
                                           MPIR_Request* sreq) {
    return true;
}

static inline MPI_Aint MPIDI_NM_am_eager_limit(void) {
    return MPIR_AINT_MAX;
}

static inline MPI_Aint MPIDI_NM_am_eager_buf_limit(void) {
    return 0;
}

static inline MPIDIG_recv_data_copy_cb MPIDI_NM_am_get_data_copy_cb(uint32_t attr) {
    return NULL;
}

static inline void MPIDI_NM_am_request_init(MPIR_Request* req) {}

static inline void MPIDI_NM_am_request_finalize(MPIR_Request* req) {}

static inline int MPIDI_NM_rank_is_local(int target, MPIR_Comm* comm) {
    return MPIDIU_rank_is_local(target, comm);
}

static inline int MPIDI_NM_comm_get_gpid(MPIR_Comm* comm_ptr, int idx, uint64_t* gpid_ptr,
                                         bool is_remote) {
    return MPID_Comm_get_lpid(comm_ptr, idx, gpid_ptr, is_remote);
}
