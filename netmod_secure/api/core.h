/* The core, for the C glue. No function here returns an error once the core has
 * started: a failure goes to mpisecure_upcall_fail, which ends the job. */
#pragma once

#include "coll/arguments.h"
#include "protocol/types.h"

#ifdef __cplusplus
extern "C" {
#endif

struct mpisecure_peer;
struct mpisecure_send_op;
struct mpisecure_receive_op;
struct mpisecure_message;
struct mpisecure_comm;
struct mpisecure_collective_op;

struct mpisecure_setting {
    const char* name;
    const char* description;
    const char* value; /* from the environment, the policy or the default */
};

/* Gives each setting. False past the last. */
bool mpisecure_setting_at(size_t index, struct mpisecure_setting* setting);

struct mpisecure_counter {
    const char* name;
    const char* description;
    bool is_level; /* and not a running total */
};

/* Gives each counter. False past the last. */
bool mpisecure_counter_at(size_t index, struct mpisecure_counter* counter);
/* Zero before the start. After the stop, what it was then. */
uint64_t mpisecure_read_counter(size_t index);

enum { MPISECURE_PROTECTION_SIZE = 80 };
/* Says how messages are protected or, before the start, how they will be. Any thread may call. */
void mpisecure_describe_protection(char text[MPISECURE_PROTECTION_SIZE]);

/* As open, but it never gives the number of a closed standard stream. Any thread may call. */
int mpisecure_open_file(const char* path, int flags, int permissions);

struct mpisecure_placement {
    const char* job_name;
    uint32_t rank;
    uint32_t size;
    uint32_t ranks_on_host;
    bool spawned;
    uint32_t rank_on_host;
    uint32_t first_rank_on_host;
    const int* nodes; /* by rank */
};

/* Null, or why the core could not start. */
const char* mpisecure_start(const struct mpisecure_placement* placement);
/* After the barrier that ends start-up. */
void mpisecure_check_agreement(void);
/* Instead of that check, if start-up has no barrier. */
void mpisecure_start_alone(void);
/* Whether that rank can be sent to. */
bool mpisecure_has_started(uint32_t rank);
/* Call between rounds of progress, until it has a result. `stays` if this rank still needs MPI. */
enum mpisecure_shutdown mpisecure_try_stop(bool stays);
/* Finishes this rank's transfers. It may then exit, or resume. */
void mpisecure_suspend(void);
void mpisecure_resume(void);
/* Waits for the whole job, then wipes the keys. */
void mpisecure_stop(void);
bool mpisecure_in_forked_child(void);
/* For the audit record, when the job is about to end. */
void mpisecure_note_failure(const char* message);
void mpisecure_note_abort(void);

struct mpisecure_bytes {
    const void* address;
    size_t size;
};

struct mpisecure_peer* mpisecure_peer_of_rank(uint32_t rank);
bool mpisecure_rank_in_our_world(struct mpisecure_peer* peer, uint32_t* rank);
/* What another world needs in order to talk to the peer. With a null output, only its size. */
size_t mpisecure_export_card(struct mpisecure_peer* peer, void* output);
struct mpisecure_peer* mpisecure_peer_of_cross_job_card(struct mpisecure_bytes cross_job_card);
/* The same in every world. */
uint64_t mpisecure_host_id(void);

/* Ports and services. Each call gives null, or why it failed, which lasts until the next call. */
enum { MPISECURE_PORT_NAME_SIZE = 256 };
const char* mpisecure_open_port(char port[MPISECURE_PORT_NAME_SIZE], bool for_spawn);
const char* mpisecure_close_port(const char* port);
/* Whether connecting to it could work. */
const char* mpisecure_check_port(const char* port);

/* The root's part of MPI_Comm_accept or MPI_Comm_connect. */
struct mpisecure_port_call {
    const char* port;
    bool accepts;
    int timeout; /* in seconds; zero is none */
    uint32_t context;
};
struct mpisecure_meeting {
    struct mpisecure_peer* peer;
    uint32_t context; /* the peer's */
};
struct mpisecure_handshake;
const char* mpisecure_start_handshake(const struct mpisecure_port_call* call,
                                      struct mpisecure_handshake** handshake);
/* Call between rounds of progress, until it fails or fills in the meeting. */
const char* mpisecure_step_handshake(struct mpisecure_handshake* handshake,
                                     struct mpisecure_meeting* meeting);

const char* mpisecure_publish_service(const char* service, const char* port);
const char* mpisecure_look_up_service(const char* service, char port[MPISECURE_PORT_NAME_SIZE]);
const char* mpisecure_unpublish_service(const char* service);

/* Sends a small standard message if it can, with no operation to wait for. One that is gathered
 * leaves at the next progress, or after a few milliseconds. */
enum mpisecure_sent mpisecure_try_send(struct mpisecure_peer* to,
                                       const struct mpisecure_envelope* envelope,
                                       const struct mpisecure_data* data,
                                       enum mpisecure_gather gather);
/* A send's or a receive's result is for cancelling it. It lasts until the completion, which may
 * come before the call returns. */
struct mpisecure_send_op* mpisecure_send(struct mpisecure_peer* to,
                                         const struct mpisecure_envelope* envelope,
                                         const struct mpisecure_data* data, bool synchronous,
                                         struct mpisecure_completion completion);
void mpisecure_cancel_send(struct mpisecure_send_op* send);

struct mpisecure_receive_op* mpisecure_receive(const struct mpisecure_envelope* pattern,
                                               const struct mpisecure_data* data,
                                               struct mpisecure_completion completion);
/* The same for a call that will wait for it. It also sends what has been gathered. */
void mpisecure_receive_blocking(const struct mpisecure_envelope* pattern,
                                const struct mpisecure_data* data,
                                const struct mpisecure_completion* completion);
void mpisecure_cancel_receive(struct mpisecure_receive_op* receive);

bool mpisecure_probe(const struct mpisecure_envelope* pattern, struct mpisecure_status* status);
/* Takes the message that a probe would find, for mpisecure_receive_matched. */
struct mpisecure_message* mpisecure_matched_probe(const struct mpisecure_envelope* pattern,
                                                  struct mpisecure_status* status);
void mpisecure_receive_matched(struct mpisecure_message* message, const struct mpisecure_data* data,
                               struct mpisecure_completion completion);

/* An intracommunicator. `mpich_comm` is for mpisecure_upcall_members. */
struct mpisecure_comm_shape {
    void* mpich_comm;
    uint16_t context;
    uint32_t rank;
    uint32_t size;
};
struct mpisecure_comm* mpisecure_make_comm(const struct mpisecure_comm_shape* shape);
/* Whether its ranks are all of this world, and either on one node or each on its own. */
bool mpisecure_is_flat(const struct mpisecure_comm* comm);
void mpisecure_free_comm(struct mpisecure_comm* comm);

enum mpisecure_form { MPISECURE_BLOCKING, MPISECURE_NONBLOCKING, MPISECURE_PERSISTENT };
/* For every call that mpisecure_arguments can describe. Null if the call is left to MPICH. With
 * `yields` it is, unless a setting names one of our algorithms. The caller frees the result. For a
 * blocking call, the arguments' arrays must last until then; other calls copy them. */
struct mpisecure_collective_op*
mpisecure_plan_collective(struct mpisecure_comm* comm, const struct mpisecure_arguments* arguments,
                          enum mpisecure_form form, bool yields);
/* With its own copies of the arrays. */
const struct mpisecure_arguments* mpisecure_arguments_of(const struct mpisecure_collective_op* op);
enum mpisecure_stepped { MPISECURE_RUNNING, MPISECURE_FINISHED, MPISECURE_FINISHED_TRUNCATED };
/* Starts the call, and then is called between rounds of progress until that has finished. After
 * that, it starts a persistent call again. */
enum mpisecure_stepped mpisecure_step_collective(struct mpisecure_collective_op* op);
void mpisecure_free_collective(struct mpisecure_collective_op* op);

void mpisecure_progress(void);
/* Whether the caller has been called from within the core, and so must not call it. */
bool mpisecure_is_busy(void);

/* A patch declares these four for MPICH too. */
/* NOLINTBEGIN(readability-redundant-declaration) */
/* Around every MPI call. Any thread may call. The name has "_" and then the rest of MPI's name. */
void mpisecure_begin_call(const char* name);
void mpisecure_end_call(void);
/* Around the use of PMI, which the progress thread uses too. */
void mpisecure_hold(void);
void mpisecure_let_go(void);
/* NOLINTEND(readability-redundant-declaration) */
/* For mpisecure_upcall_leave_mpi. */
void mpisecure_leave_mpi(void);
/* Ends the job, and names the current call. */
__attribute__((noreturn)) void mpisecure_out_of_memory(void);

#ifdef __cplusplus
}
#endif
