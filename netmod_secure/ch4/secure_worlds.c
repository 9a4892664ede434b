/* Other worlds: how processes that were started apart come to know each other. */
#include "api/host.h"
#include "secure_impl.h"

#include <secure_noinline.h>

#define FOREIGN_PEER(table, index) (MPIDIU_get_av(table, index).netmod.secure.peer)

enum { MOST_OF_AN_ERROR = 200 };

/* The first messages between two worlds precede any communicator. */
static const uint32_t no_communicator = MPIDI_SECURE_CONNECT_CONTEXT;

static struct mpisecure_peer* peer_at(int table, int index) {
    return table == 0 ? mpisecure_peer_of_rank((uint32_t)index) : FOREIGN_PEER(table, index);
}

struct mpisecure_peer* MPIDI_SECURE_peer_of(MPIR_Comm* comm, int rank) {
    int index = 0;
    int table = 0;
    MPIDIU_comm_rank_to_pid(comm, rank, &index, &table);
    return peer_at(table, index);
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

/* In the patch to PMI's client. A singleton gets an mpiexec here, whose name service the port
 * needs. */
int PMIi_Prepare_to_spawn(void);

int MPIDI_SECURE_get_port_address(bool for_spawn, int** size, char** address) {
    if (for_spawn && PMIi_Prepare_to_spawn() != PMI_SUCCESS)
        return MPIDI_SECURE_error(MPI_ERR_SPAWN, "mpiexec did not start");
    *size = MPIDI_SECURE_allocate(sizeof **size);
    *address = MPIDI_SECURE_allocate(MPISECURE_MAX_PORT_ADDRESS);
    **size = (int)mpisecure_open_port(*address, for_spawn);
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
            if (FOREIGN_PEER(table, index) == peer) {
                *gpid = MPIDIU_GPID_CREATE((uint64_t)table, (uint64_t)index);
                return true;
            }
    return false;
}

/* ch4 frees a table with the last communicator that uses it. */
bool mpisecure_host_is_connected_to(struct mpisecure_peer* peer) {
    uint64_t unused = 0;
    return find_gpid(peer, &unused);
}

/* Each name is a cross-job card, or else the only name is a port's address. */
int MPIDI_SECURE_upids_to_gpids(int size, int* remote_upid_size, char* remote_upids,
                                uint64_t* remote_gpids) {
    int new_table = 0;
    for (int i = 0; i < size; remote_upids += remote_upid_size[i++]) {
        const struct mpisecure_bytes name = {remote_upids, (size_t)remote_upid_size[i]};
        const char* failure = "";
        struct mpisecure_peer* peer = name.size <= MPISECURE_MAX_PORT_ADDRESS
                                          ? mpisecure_peer_of_port(name, &failure)
                                          : mpisecure_peer_of_cross_job_card(name);
        if (peer == NULL) {
            /* MPICH cuts the text of an error short, and the remedy is at its end. */
            if (strlen(failure) > MOST_OF_AN_ERROR)
                mpisecure_host_note(failure);
            return MPIDI_SECURE_error(MPI_ERR_PORT, failure);
        }
        if (find_gpid(peer, &remote_gpids[i]))
            continue;
        if (new_table == 0)
            MPIDI_SECURE_check(MPIDIU_new_avt(size, &new_table));
        FOREIGN_PEER(new_table, i) = peer;
        remote_gpids[i] = MPIDIU_GPID_CREATE((uint64_t)new_table, (uint64_t)i);
    }
    return MPI_SUCCESS;
}

/* A timeout of zero is none. */
static bool completes_in_time(MPIR_Request* request, int seconds) {
    const time_t start = time(NULL);
    while (!MPIR_Request_is_complete(request)) {
        if (seconds != 0 && time(NULL) - start > seconds)
            return false;
        mpisecure_tend_port();
        MPIDI_SECURE_wait_a_round();
    }
    return true;
}

static int timed_out(void) {
    return MPIDI_SECURE_error(MPI_ERR_PORT, "the other side did not connect or accept in time");
}

/* Synchronous, so that an attempt that timed out can be taken back. */
int MPIDI_SECURE_dynamic_send(uint64_t remote_gpid, int tag, const void* buf, int size,
                              int timeout) {
    if (tag < 0)
        return MPIDI_SECURE_error(MPI_ERR_PORT, "that is not the name of a port");
    const struct mpisecure_envelope envelope = {.context = no_communicator, .tag = tag};
    const struct mpisecure_data copy = {
        memcpy(MPIDI_SECURE_allocate((size_t)size), buf, (size_t)size), (size_t)size, NULL};
    MPIR_Request* request = MPIDI_SECURE_start_send(
        peer_at((int)MPIDIU_GPID_GET_AVTID(remote_gpid), (int)MPIDIU_GPID_GET_LPID(remote_gpid)),
        &envelope, &copy, true, NULL);
    const bool in_time = completes_in_time(request, timeout);
    MPIDI_SECURE_cancel_send(request);
    /* A send that the other side has yet to give up may still read the copy. */
    if (MPIR_Request_is_complete(request))
        MPL_free(copy.address);
    MPIR_Request_free(request);
    return in_time ? MPI_SUCCESS : timed_out();
}

int MPIDI_SECURE_dynamic_recv(int tag, void* buf, int size, int timeout) {
    const struct mpisecure_envelope pattern = {.context = no_communicator, .tag = tag};
    const struct mpisecure_data data = {buf, (size_t)size, NULL};
    MPIR_Request* request = MPIDI_SECURE_start_receive(&pattern, &data, NULL);
    if (!completes_in_time(request, timeout)) {
        MPIDI_SECURE_cancel_receive(request);
        completes_in_time(request, 0);
    }
    const int mpi_errno =
        MPIR_STATUS_GET_CANCEL_BIT(request->status) ? timed_out() : request->status.MPI_ERROR;
    MPIR_Request_free(request);
    return mpi_errno;
}
