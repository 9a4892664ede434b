/* Puts, gets and accumulates, in the core's terms. */
#include "rma.h"
#include "secure_datatype.h"

static void on_ended(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    if (status->outcome == MPISECURE_REFUSED)
        request->status.MPI_ERROR = MPIDI_SECURE_error(
            MPI_ERR_RMA_RANGE,
            "the target has refused an access to memory that it has not attached");
    MPID_Request_complete(request);
}

__attribute__((cold, noinline)) static int refuse(const struct mpisecure_access* access,
                                                  int error) {
    void* const layouts[] = {access->operand.layout, access->result.layout, access->target.layout};
    for (size_t index = 0; index < sizeof layouts / sizeof *layouts; index++)
        if (layouts[index] != NULL)
            mpisecure_upcall_release(layouts[index]);
    return error;
}

#define NOTHING ((struct mpisecure_data){NULL, 0, NULL})

/* These two fill in an access, field by field: zeroing it first would cost as much as a put. */
static inline void describe(struct mpisecure_access* access, enum mpisecure_action action,
                            struct mpisecure_data operand, struct mpisecure_data result) {
    access->effect = (struct mpisecure_effect){action, MPISECURE_REPLACE, 0, 1};
    access->operand = operand;
    access->result = result;
    access->expected = NULL;
}

static inline void aim(struct mpisecure_access* access, int rank, MPI_Aint displacement,
                       MPI_Aint count, MPI_Datatype type) {
    access->rank = (uint32_t)rank;
    access->displacement = displacement;
    access->target = MPIDI_SECURE_data_of(NULL, count, type);
    MPI_Aint lowest = (MPI_Aint)access->target.address;
    access->span = access->target.layout == NULL
                       ? access->target.size
                       : (uint64_t)MPIDI_SECURE_span(type, count, &lowest);
    access->lowest = lowest;
}

static int submit(struct mpisecure_access* access, MPIR_Win* win, MPIR_Request** request) {
    const enum mpisecure_action action = access->effect.action;
    const bool has_result = action != MPISECURE_PUT && action != MPISECURE_ACCUMULATE;
    if (access->operand.size > access->target.size ||
        (has_result && access->target.size > access->result.size))
        return refuse(access,
                      MPIDI_SECURE_error(MPI_ERR_TYPE,
                                         "the data of a one-sided call does not fit into the "
                                         "count and datatype that are to take it"));
    struct mpisecure_completion completion = {NULL, NULL, MPISECURE_AFTER_POLL};
    MPIR_Request* made = NULL;
    if (request != NULL) {
        /* One reference is the caller's and one the core's. */
        made = MPIR_Request_create_from_pool(MPIR_REQUEST_KIND__RMA, 0, 2);
        made->u.rma.win = win;
        completion = (struct mpisecure_completion){on_ended, made, MPISECURE_AFTER_POLL};
    }
    const struct mpisecure_misuse* misuse =
        mpisecure_access_window(CORE_OF(win), access, &completion);
    if (misuse == NULL) {
        if (request != NULL)
            *request = made;
        return MPI_SUCCESS;
    }
    if (made != NULL) {
        MPID_Request_complete(made);
        MPIR_Request_free(made);
    }
    return refuse(access, error_for(misuse));
}

static int submit_atomic(struct mpisecure_access* access, MPI_Op op, MPI_Datatype type,
                         MPIR_Win* win, MPIR_Request** request) {
    int error = access->target.size != 0 ? describe_effect(op, type, &access->effect) : MPI_SUCCESS;
    if (error == MPI_SUCCESS && access->operand.size < access->target.size &&
        access->operand.size % access->effect.element != 0)
        error = MPIDI_SECURE_error(MPI_ERR_TYPE,
                                   "an accumulate's origin and target have different datatypes");
    return error == MPI_SUCCESS ? submit(access, win, request) : refuse(access, error);
}

int MPIDI_SECURE_put(const void* origin, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPIR_Win* win, MPIR_Request** request) {
    struct mpisecure_access access;
    describe(&access, MPISECURE_PUT, MPIDI_SECURE_data_of(origin, count, type), NOTHING);
    aim(&access, rank, displacement, target_count, target_type);
    return submit(&access, win, request);
}

int MPIDI_SECURE_get(void* result, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPIR_Win* win, MPIR_Request** request) {
    struct mpisecure_access access;
    describe(&access, MPISECURE_GET, NOTHING, MPIDI_SECURE_data_of(result, count, type));
    aim(&access, rank, displacement, target_count, target_type);
    return submit(&access, win, request);
}

int MPIDI_SECURE_accumulate(const void* origin, MPI_Aint count, MPI_Datatype type, int rank,
                            MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                            MPI_Op op, MPIR_Win* win, MPIR_Request** request) {
    struct mpisecure_access access;
    describe(&access, MPISECURE_ACCUMULATE, MPIDI_SECURE_data_of(origin, count, type), NOTHING);
    aim(&access, rank, displacement, target_count, target_type);
    return submit_atomic(&access, op, target_type, win, request);
}

int MPIDI_SECURE_get_accumulate(const void* origin, MPI_Aint count, MPI_Datatype type, void* result,
                                MPI_Aint result_count, MPI_Datatype result_type, int rank,
                                MPI_Aint displacement, MPI_Aint target_count,
                                MPI_Datatype target_type, MPI_Op op, MPIR_Win* win,
                                MPIR_Request** request) {
    struct mpisecure_access access;
    describe(&access, op == MPI_NO_OP ? MPISECURE_FETCH : MPISECURE_FETCH_ACCUMULATE,
             op == MPI_NO_OP ? NOTHING : MPIDI_SECURE_data_of(origin, count, type),
             MPIDI_SECURE_data_of(result, result_count, result_type));
    aim(&access, rank, displacement, target_count, target_type);
    return submit_atomic(&access, op, target_type, win, request);
}

int MPIDI_SECURE_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank,
                              MPI_Aint displacement, MPI_Op op, MPIR_Win* win) {
    return MPIDI_SECURE_get_accumulate(origin, 1, type, result, 1, type, rank, displacement, 1,
                                       type, op, win, NULL);
}

int MPIDI_SECURE_compare_and_swap(const void* origin, const void* compare, void* result,
                                  MPI_Datatype type, int rank, MPI_Aint displacement,
                                  MPIR_Win* win) {
    struct mpisecure_access access;
    describe(&access, MPISECURE_COMPARE_SWAP, MPIDI_SECURE_data_of(origin, 1, type),
             MPIDI_SECURE_data_of(result, 1, type));
    access.expected = compare;
    aim(&access, rank, displacement, 1, type);
    return submit_atomic(&access, MPI_REPLACE, type, win, NULL);
}
