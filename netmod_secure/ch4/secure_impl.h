/* What the glue's files share. MPICH's generated secure_noinline.h includes it by name. */
#pragma once

#include <mpidimpl.h>

#include "api/core.h"

#define MPIDI_SECURE_OPERATION(request) ((request)->dev.ch4.netmod.secure.operation)
#define MPIDI_SECURE_MAX_REQUESTS (REQUEST_NUM_BLOCKS * REQUEST_NUM_INDICES)

/* Contexts that no communicator or collective call has. The last is added to a communicator's. */
#define MPIDI_SECURE_ROLL_CALL_CONTEXT (UINT32_MAX - 1)
#define MPIDI_SECURE_PARTITIONS_CONTEXT (UINT32_MAX - 2)
#define MPIDI_SECURE_CHANNELS_CONTEXT (1U << 31)

/* Called from MPIR_T_env_init. */
void MPIDI_SECURE_register_variables(void);
/* Brings MPI_T's secure_protection up to date. */
void MPIDI_SECURE_refresh_protection(void);
/* Called from MPI_Get_library_version. */
void MPIDI_SECURE_append_protection(char* version);
/* Called from MPI_Comm_join: an error if connecting to the port cannot work. */
int MPIDI_SECURE_check_port(const char* port_name);

/* Called where MPI starts, and in MPI_Init. */
int MPIDI_SECURE_meet_at_start(bool by_session);
void MPIDI_SECURE_join_world(void);
/* Called where a communicator is made from groups. They wait until those ranks have come too. */
void MPIDI_SECURE_await_group(const MPIR_Group* group, int tag);
void MPIDI_SECURE_await_leader(int world_rank, int tag);
/* Called with MPICH's lock on starts, which guards the count. False if some rank still needs MPI.
 */
bool MPIDI_SECURE_agree_to_end(const int* open_starts);
/* Called after the last finalize if MPI has not ended, and before the next start. */
void MPIDI_SECURE_suspend(void);
void MPIDI_SECURE_resume(void);

/* Null unless the launcher speaks PMIx. MPIR_pmi_init sets it. */
extern const struct mpisecure_pmix_job* MPIDI_SECURE_pmix_job;
/* Whether PMI_process_mapping is like (vector,(0,2,4),(2,1,3)). MPICH's reader crashes on others.
 */
bool MPIDI_SECURE_is_plain_mapping(const char* text);
/* Gives the job's name for a new start of MPI, whose keys in PMI are its own. */
const char* MPIDI_SECURE_name_next_start(void);
/* Until MPI_Init, if a session has started MPI without waiting for the other ranks. */
extern bool MPIDI_SECURE_started_alone;
/* Gives a singleton an mpiexec. False if that does not start. */
bool MPIDI_SECURE_prepare_to_spawn(void);
/* Before a start: counters go on from where the last one left them. */
void MPIDI_SECURE_carry_counters(void);

int MPIDI_SECURE_error(int error_class, const char* message);
/* MPI_SUCCESS for null. */
int MPIDI_SECURE_error_if(int error_class, const char* failure);
/* For an error where no caller could recover: ends the job. */
void MPIDI_SECURE_check(int mpi_errno);
/* If MPI has never started, connects to the launcher, so that an abort can end the job. */
void MPIDI_SECURE_prepare_abort(void);
/* Ends the job if there is no memory. */
void* MPIDI_SECURE_allocate(size_t size);

/* Null unless freed datatypes wait for their attributes' callbacks. */
extern struct MPIDI_SECURE_unused_type* MPIDI_SECURE_unused_types;
void MPIDI_SECURE_free_unused_types(void);

void MPIDI_SECURE_progress(void);
/* Makes progress once, and lets other threads have the global lock. */
void MPIDI_SECURE_wait_a_round(void);
double MPIDI_SECURE_seconds_now(void);

struct mpisecure_peer* MPIDI_SECURE_contact(MPIR_Comm* comm, int rank);
static inline struct mpisecure_peer* MPIDI_SECURE_peer_of(MPIR_Comm* comm, int rank) {
    struct mpisecure_peer* known = MPIDIU_comm_rank_to_av(comm, rank)->netmod.secure.peer;
    return known != NULL ? known : MPIDI_SECURE_contact(comm, rank);
}
/* ch4's number for the peer, which must go into a communicator at once. */
uint64_t MPIDI_SECURE_gpid_of(struct mpisecure_peer* peer);

/* Each world numbers its nodes from 0, so those numbers mean nothing among several. */
bool MPIDI_SECURE_spans_worlds(MPIR_Comm* comm);
int MPIDI_SECURE_split_by_host(MPIR_Comm* comm, int key, MPIR_Comm** result);

struct mpisecure_data MPIDI_SECURE_derived_data_of(const void* buffer, MPI_Aint count,
                                                   MPI_Datatype type);
/* For derived datatypes the result holds a reference, which the core releases. */
static inline struct mpisecure_data MPIDI_SECURE_data_of(const void* buffer, MPI_Aint count,
                                                         MPI_Datatype type) {
    if (!HANDLE_IS_BUILTIN(type))
        return MPIDI_SECURE_derived_data_of(buffer, count, type);
    return (struct mpisecure_data){
        (void*)buffer, (size_t)count * (size_t)MPIR_Datatype_get_basic_size(type), NULL};
}

/* At the end of MPI, after which the handles of datatypes are given out anew. */
void MPIDI_SECURE_forget_runs(void);

void MPIDI_SECURE_set_status(MPI_Status* status, const struct mpisecure_status* from);

/* `comm` may be null. */
MPIR_Request* MPIDI_SECURE_start_send(struct mpisecure_peer* to,
                                      const struct mpisecure_envelope* envelope,
                                      const struct mpisecure_data* data, bool synchronous,
                                      MPIR_Comm* comm);
MPIR_Request* MPIDI_SECURE_start_receive(const struct mpisecure_envelope* pattern,
                                         const struct mpisecure_data* data, MPIR_Comm* comm);

/* The arguments that a derived datatype was made with. `of` is null for one of MPICH's own. */
struct contents {
    MPIR_Datatype_contents* of;
    int* ints;
    MPI_Aint* addresses;
    MPI_Aint* counts;
    MPI_Datatype* types;
};
static inline struct contents contents_of(MPI_Datatype type) {
    MPIR_Datatype* derived = NULL;
    MPIR_Datatype_get_ptr(type, derived);
    MPIR_Assertp(derived != NULL);
    struct contents all = {.of = derived->contents};
    if (all.of != NULL)
        MPIR_Datatype_access_contents(all.of, &all.ints, &all.addresses, &all.counts, &all.types);
    return all;
}

int MPIDI_SECURE_send(const void* buffer, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                      MPIR_Comm* comm, int context_offset, bool synchronous,
                      MPIR_Request** request);
/* Patches call these two from the blocking calls, which so need no request. The first is false if
 * the message has to take the usual way. The second is not for MPI_PROC_NULL or a communicator of
 * one, which ch4 serves itself. It gives the error, and leaves the status's as it was. */
bool MPIDI_SECURE_send_in_line(const void* buffer, MPI_Aint count, MPI_Datatype type, int rank,
                               int tag, MPIR_Comm* comm, int context_offset);
int MPIDI_SECURE_receive_in_line(void* buffer, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                                 MPIR_Comm* comm, int context_offset, MPI_Status* status);
int MPIDI_SECURE_cancel_send(MPIR_Request* request);
int MPIDI_SECURE_receive(void* buffer, MPI_Aint count, MPI_Datatype type, int rank, int tag,
                         MPIR_Comm* comm, int context_offset, MPIR_Request** request);
int MPIDI_SECURE_receive_matched(void* buffer, MPI_Aint count, MPI_Datatype type,
                                 MPIR_Request* message);
int MPIDI_SECURE_cancel_receive(MPIR_Request* request);
/* With `message`, it is a matched probe. */
int MPIDI_SECURE_probe(int rank, int tag, MPIR_Comm* comm, int context_offset, int* found,
                       MPIR_Request** message, MPI_Status* status);

int MPIDI_SECURE_start_partitioned(MPIR_Request* request);
int MPIDI_SECURE_ready_partitions(int count, MPIR_Request* request);
