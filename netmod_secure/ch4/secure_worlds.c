/* From MPICH's names for processes to the core's peers. */
#include "secure_impl.h"

#include <secure_noinline.h>

struct mpisecure_peer* MPIDI_SECURE_peer_of(MPIR_Comm* comm, int rank) {
    int index = 0;
    int table = 0;
    MPIDIU_comm_rank_to_pid(comm, rank, &index, &table);
    return mpisecure_peer_of_rank((uint32_t)index);
}

static int other_worlds_are_unsupported(void) {
    return MPIDI_SECURE_error(MPI_ERR_UNSUPPORTED_OPERATION,
                              "MPI_Comm_spawn, MPI_Comm_connect and ports are not supported");
}

int MPIDI_SECURE_get_local_upids(MPIR_Comm* comm, int** local_upid_size, char** local_upids) {
    return other_worlds_are_unsupported();
}

int MPIDI_SECURE_upids_to_gpids(int size, int* remote_upid_size, char* remote_upids,
                                uint64_t* remote_gpids) {
    return other_worlds_are_unsupported();
}

int MPIDI_SECURE_dynamic_send(uint64_t remote_gpid, int tag, const void* buf, int size,
                              int timeout) {
    return other_worlds_are_unsupported();
}

int MPIDI_SECURE_dynamic_recv(int tag, void* buf, int size, int timeout) {
    return other_worlds_are_unsupported();
}
