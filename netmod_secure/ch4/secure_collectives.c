/* The life of a collective call that the core serves, in each of the three forms. */
#include "secure_collectives.h"

#include "runtime/upcalls.h"

#include <secure_noinline.h>
#include <utlist.h>

#define STATE_OF(comm) ((comm)->dev.ch4.netmod.secure.state)

struct MPIDI_SECURE_call* MPIDI_SECURE_running_collectives;

/* Called where a step of MPICH's non-blocking collectives may fail. The call carries on, so that
 * no other rank waits for ever. */
void MPIDI_SECURE_keep_first_error(MPIR_Request* request, int error) {
    if (request->status.MPI_ERROR == MPI_SUCCESS)
        request->status.MPI_ERROR = error;
}

/* Worlds do not share their maps of nodes. */
bool mpisecure_upcall_members(void* mpich_comm, uint32_t* world_ranks, uint32_t* nodes) {
    MPIR_Comm* comm = mpich_comm;
    for (int rank = 0, index = 0, table = 0; rank < comm->local_size; rank++) {
        MPIDIU_comm_rank_to_pid(comm, rank, &index, &table);
        if (table != 0)
            return false;
        world_ranks[rank] = (uint32_t)index;
        nodes[rank] = (uint32_t)MPIR_Process.node_map[index];
    }
    return true;
}

static struct mpisecure_collective_op* plan(const struct MPIDI_SECURE_call* call, MPIR_Comm* comm,
                                            enum mpisecure_form form, bool yields) {
    if (call->not_ours)
        return NULL;
    if (STATE_OF(comm) == NULL)
        STATE_OF(comm) = mpisecure_make_comm(&(struct mpisecure_comm_shape){
            comm, comm->context_id, (uint32_t)comm->rank, (uint32_t)comm->local_size});
    struct mpisecure_collective_op* op =
        mpisecure_plan_collective(STATE_OF(comm), &call->arguments, form, yields);
    /* If this rank returned an error instead, its next call would complete the others' present
     * one. */
    if (op != NULL && call->has_wrong_sizes)
        mpisecure_upcall_fail(
            "this rank gave a collective call different sizes to send and to receive");
    return op;
}

static int place_own_block(const struct mpisecure_arguments* arguments, int rank) {
    const struct mpisecure_buffer* from = &arguments->outgoing;
    const struct mpisecure_buffer* to = &arguments->incoming;
    if (arguments->collective != MPISECURE_ALLGATHER || from->count * from->type.size == 0)
        return MPI_SUCCESS;
    const MPI_Aint count = arguments->varying ? to->counts[rank] : (MPI_Aint)to->count;
    const MPI_Aint first = arguments->varying ? to->displacements[rank] : rank * count;
    return MPIR_Localcopy(from->address, (MPI_Aint)from->count, from->type.handle,
                          MPIR_get_contig_ptr(to->address, first * to->type.extent), count,
                          to->type.handle);
}

/* A program's own operation runs without the global lock, so another thread may come by. */
static bool step(struct MPIDI_SECURE_call* call) {
    if (call->stepping)
        return false;
    call->stepping = true;
    const enum mpisecure_stepped stepped = mpisecure_step_collective(call->op);
    call->stepping = false;
    if (stepped == MPISECURE_FINISHED_TRUNCATED)
        call->error = MPIDI_SECURE_error(
            MPI_ERR_TRUNCATE, "a block of a collective call does not fit its receive count");
    return stepped != MPISECURE_RUNNING;
}

/* What a call needs even if the program frees it first. */
static void hold_handles(const struct mpisecure_arguments* arguments) {
    if (arguments->outgoing.type.size != 0)
        MPIR_Datatype_add_ref_if_not_builtin(arguments->outgoing.type.handle);
    if (arguments->incoming.type.size != 0)
        MPIR_Datatype_add_ref_if_not_builtin(arguments->incoming.type.handle);
    if (arguments->operation != 0)
        MPIR_Op_add_ref_if_not_builtin(arguments->operation);
}

static void release_handles(const struct mpisecure_arguments* arguments) {
    if (arguments->outgoing.type.size != 0)
        MPIR_Datatype_release_if_not_builtin(arguments->outgoing.type.handle);
    if (arguments->incoming.type.size != 0)
        MPIR_Datatype_release_if_not_builtin(arguments->incoming.type.handle);
    if (arguments->operation != 0)
        MPIR_Op_release_if_not_builtin(arguments->operation);
}

static void free_call(struct MPIDI_SECURE_call* call) {
    mpisecure_free_collective(call->op);
    release_handles(&call->arguments);
    MPL_free(call);
}

static void finish(struct MPIDI_SECURE_call* call) {
    MPIR_Request* request = call->request;
    call->finished = true;
    if (request == NULL)
        return;
    request->status.MPI_ERROR = call->error;
    if (!call->persistent)
        free_call(call);
    MPID_Request_complete(request);
}

static void start(struct MPIDI_SECURE_call* call) {
    call->finished = false;
    call->error = place_own_block(&call->arguments, call->comm->rank);
    if (step(call))
        finish(call);
    else
        DL_APPEND(MPIDI_SECURE_running_collectives, call);
}

/* Finishing may run the program's callbacks, which may call MPI, so it comes last. */
void MPIDI_SECURE_step_collectives(void) {
    struct MPIDI_SECURE_call* ended = NULL;
    for (struct MPIDI_SECURE_call* next = MPIDI_SECURE_running_collectives; next != NULL;) {
        struct MPIDI_SECURE_call* call = next;
        const bool has_ended = step(call);
        next = call->next;
        if (has_ended) {
            DL_DELETE(MPIDI_SECURE_running_collectives, call);
            call->next = ended;
            ended = call;
        }
    }
    while (ended != NULL) {
        struct MPIDI_SECURE_call* call = ended;
        ended = call->next;
        finish(call);
    }
}

bool MPIDI_SECURE_run_collective(struct MPIDI_SECURE_call* call, MPIR_Comm* comm, bool yields,
                                 MPIR_Errflag_t earlier) {
    call->op = plan(call, comm, MPISECURE_BLOCKING, yields);
    if (call->op == NULL) {
        call->is_flat = !call->not_ours && mpisecure_is_flat(STATE_OF(comm));
        return false;
    }
    /* MPICH reports such an error in a tag's error bits, which our algorithms do not read. */
    if (earlier != MPIR_ERR_NONE)
        mpisecure_upcall_fail("an earlier step of a collective call failed; most likely the ranks "
                              "gave it different sizes");
    call->comm = comm;
    hold_handles(&call->arguments);
    for (start(call); !call->finished;)
        MPIDI_SECURE_wait_a_round();
    mpisecure_free_collective(call->op);
    release_handles(&call->arguments);
    return true;
}

static MPIR_Request* request_on(MPIR_Comm* comm, MPIR_Request_kind_t kind, int references) {
    MPIR_Request* request = MPIR_Request_create_from_pool(kind, 0, references);
    request->comm = comm;
    MPIR_Comm_add_ref(comm);
    return request;
}

/* One reference is the caller's and one the running call's. */
static MPIR_Request* start_with_request(struct MPIDI_SECURE_call* call) {
    MPIR_Request* request = call->request = request_on(call->comm, MPIR_REQUEST_KIND__COLL, 2);
    start(call);
    return request;
}

bool MPIDI_SECURE_request_collective(const struct MPIDI_SECURE_call* call, MPIR_Comm* comm,
                                     bool yields, enum mpisecure_form form,
                                     MPIR_Request** request) {
    struct mpisecure_collective_op* op = plan(call, comm, form, yields);
    if (op == NULL)
        return false;
    struct MPIDI_SECURE_call* kept = MPIDI_SECURE_allocate(sizeof *kept);
    *kept = (struct MPIDI_SECURE_call){.arguments = *mpisecure_arguments_of(op),
                                       .comm = comm,
                                       .op = op,
                                       .persistent = form == MPISECURE_PERSISTENT,
                                       .finished = true};
    hold_handles(&kept->arguments);
    if (!kept->persistent) {
        *request = start_with_request(kept);
        return true;
    }
    *request = request_on(comm, MPIR_REQUEST_KIND__PREQUEST_COLL, 1);
    (*request)->u.persist_coll.sched_type = MPIR_SCHED_INVALID;
    (*request)->u.persist_coll.sched = kept;
    (*request)->u.persist_coll.real_request = NULL;
    return true;
}

MPIR_Request* MPIDI_SECURE_start_persistent(void* call) {
    return start_with_request(call);
}

/* A call that is still running is freed when it has finished. */
void MPIDI_SECURE_free_persistent(void* call) {
    struct MPIDI_SECURE_call* own = call;
    own->persistent = false;
    if (own->finished)
        free_call(own);
}

int MPIDI_SECURE_mpi_comm_commit_pre_hook(MPIR_Comm* comm) {
    STATE_OF(comm) = NULL;
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_comm_free_hook(MPIR_Comm* comm) {
    mpisecure_free_comm(STATE_OF(comm));
    STATE_OF(comm) = NULL;
    return MPI_SUCCESS;
}
