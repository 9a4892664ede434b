/* Other worlds: how processes that were started apart come to know each other. */
#include "runtime/upcalls.h"
#include "secure_impl.h"

#include <secure_noinline.h>

#define PEER(table, index) (MPIDIU_get_av(table, index).netmod.secure.peer)

__attribute__((noinline)) struct mpisecure_peer* MPIDI_SECURE_contact(MPIR_Comm* comm, int rank) {
    int index = 0;
    int table = 0;
    MPIDIU_comm_rank_to_pid(comm, rank, &index, &table);
    if (PEER(table, index) == NULL && table == 0)
        PEER(0, index) = mpisecure_peer_of_rank((uint32_t)index);
    return PEER(table, index);
}

/* A process's name in another world is its cross-job card. */
int MPIDI_SECURE_get_local_upids(MPIR_Comm* comm, int** local_upid_size, char** local_upids) {
    int* sizes = MPIDI_SECURE_allocate((size_t)comm->local_size * sizeof *sizes);
    size_t total = 0;
    for (int rank = 0; rank < comm->local_size; rank++) {
        sizes[rank] = (int)mpisecure_export_card(MPIDI_SECURE_peer_of(comm, rank), NULL);
        total += (size_t)sizes[rank];
    }
    char* next = *local_upids = MPIDI_SECURE_allocate(total);
    for (int rank = 0; rank < comm->local_size; next += sizes[rank++])
        mpisecure_export_card(MPIDI_SECURE_peer_of(comm, rank), next);
    *local_upid_size = sizes;
    return MPI_SUCCESS;
}

static bool find_gpid(struct mpisecure_peer* peer, uint64_t* gpid) {
    uint32_t rank = 0;
    if (mpisecure_rank_in_our_world(peer, &rank)) {
        *gpid = MPIDIU_GPID_CREATE(0, rank);
        return true;
    }
    for (int table = 1; table < MPIDIU_get_n_avts(); table++)
        for (int index = 0; MPIDIU_get_av_table(table) && index < MPIDIU_get_avt_size(table);
             index++)
            if (PEER(table, index) == peer) {
                *gpid = MPIDIU_GPID_CREATE((uint64_t)table, (uint64_t)index);
                return true;
            }
    return false;
}

/* ch4 frees a table with the last communicator that uses it. */
bool mpisecure_upcall_is_connected_to(struct mpisecure_peer* peer) {
    uint64_t unused = 0;
    return find_gpid(peer, &unused);
}

/* A new peer gets that index in a table of that size, which is made if `table` is zero. */
static uint64_t find_or_add(struct mpisecure_peer* peer, int* table, int size, int index) {
    uint64_t gpid = 0;
    if (find_gpid(peer, &gpid))
        return gpid;
    if (*table == 0)
        MPIDI_SECURE_check(MPIDIU_new_avt(size, table));
    PEER(*table, index) = peer;
    return MPIDIU_GPID_CREATE((uint64_t)*table, (uint64_t)index);
}

uint64_t MPIDI_SECURE_gpid_of(struct mpisecure_peer* peer) {
    int table = 0;
    return find_or_add(peer, &table, 1, 0);
}

int MPIDI_SECURE_upids_to_gpids(int size, int* remote_upid_size, char* remote_upids,
                                uint64_t* remote_gpids) {
    int table = 0;
    for (int i = 0; i < size; remote_upids += remote_upid_size[i++]) {
        const struct mpisecure_bytes card = {remote_upids, (size_t)remote_upid_size[i]};
        remote_gpids[i] = find_or_add(mpisecure_peer_of_cross_job_card(card), &table, size, i);
    }
    return MPI_SUCCESS;
}

bool MPIDI_SECURE_spans_worlds(MPIR_Comm* comm) {
    for (int rank = 0; rank < comm->remote_size; rank++) {
        int index = 0;
        int table = 0;
        MPIDIU_comm_rank_to_pid(comm, rank, &index, &table);
        if (table != 0)
            return true;
    }
    if (comm->comm_kind == MPIR_COMM_KIND__INTRACOMM)
        return false;
    if (comm->local_comm == NULL)
        MPIDI_SECURE_check(MPII_Setup_intercomm_localcomm(comm));
    return MPIDI_SECURE_spans_worlds(comm->local_comm);
}

/* A colour has too few bits to tell all hosts apart, so it takes two splits. */
int MPIDI_SECURE_split_by_host(MPIR_Comm* comm, int key, MPIR_Comm** result) {
    const uint64_t host = mpisecure_host_id();
    MPIR_Comm* similar = *result = NULL;
    int error = MPIR_Comm_split_impl(comm, (int)(host & INT32_MAX), key, &similar);
    if (error == MPI_SUCCESS && similar != NULL) {
        error = MPIR_Comm_split_impl(similar, (int)(host >> 32 & INT32_MAX), 0, result);
        MPIR_Comm_release(similar);
    }
    return error;
}
