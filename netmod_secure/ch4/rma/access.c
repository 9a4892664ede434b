/* Puts, gets and accumulates, in the core's terms. */
#include "rma.h"
#include "secure_datatype.h"
#include "secure_signature.h"

struct items {
    const void* address;
    MPI_Aint count;
    MPI_Datatype type;
};

struct call {
    struct items operand;
    struct items result;
    struct items target;
    int rank;
    MPI_Aint displacement;
    MPIR_Win* win;
    MPIR_Request** request;
    const void* expected;
};

static struct mpisecure_data data_of(struct items items) {
    return data_as_runs(items.address, items.count, items.type);
}

/* One reference is the caller's, and one the core's while it has yet to report the end. */
static MPIR_Request* make_request(MPIR_Win* win, int reports_due) {
    MPIR_Request* request =
        MPIR_Request_create_from_pool(MPIR_REQUEST_KIND__RMA, 0, 1 + reports_due);
    MPIR_cc_set(request->cc_ptr, reports_due);
    request->u.rma.win = win;
    return request;
}

static void on_ended(void* context, const struct mpisecure_status* status) {
    MPIR_Request* request = context;
    if (status->outcome == MPISECURE_REFUSED)
        request->status.MPI_ERROR = MPIDI_SECURE_error(
            MPI_ERR_RMA_RANGE,
            "the target has refused an access to memory that it has not attached");
    MPID_Request_complete(request);
}

static int refuse(const struct mpisecure_access* access, int error) {
    void* const layouts[] = {access->operand.layout, access->result.layout, access->target.layout};
    for (size_t index = 0; index < sizeof layouts / sizeof *layouts; index++)
        if (layouts[index] != NULL)
            mpisecure_upcall_release_runs(layouts[index]);
    return error;
}

/* No window has as much as a span that overflows. */
static void find_span(struct mpisecure_access* access, MPI_Aint count, MPI_Datatype type) {
    MPI_Aint extent = 0;
    MPI_Aint reach = 0;
    MPIR_Datatype_get_extent_macro(type, extent);
    if (__builtin_mul_overflow(count - 1, extent, &reach) || reach > MPIR_AINT_MAX / 2 ||
        reach < -MPIR_AINT_MAX / 2)
        access->span = UINT64_MAX;
    else
        access->span = (uint64_t)MPIDI_SECURE_span(type, count, &access->lowest);
}

__attribute__((noinline)) static int submit(struct mpisecure_effect effect,
                                            const struct call* call) {
    struct mpisecure_access access = {.effect = effect,
                                      .operand = data_of(call->operand),
                                      .result = data_of(call->result),
                                      .expected = call->expected,
                                      .rank = (uint32_t)call->rank,
                                      .displacement = call->displacement,
                                      .target = data_of(call->target)};
    if (access.operand.size > access.target.size ||
        (mpisecure_has_result(effect.action) && access.target.size > access.result.size))
        return refuse(&access,
                      MPIDI_SECURE_error(MPI_ERR_TYPE,
                                         "the data of a one-sided call does not fit into the "
                                         "count and datatype that are to take it"));
    if (access.operand.size % effect.element != 0)
        return refuse(&access, MPIDI_SECURE_error(
                                   MPI_ERR_TYPE,
                                   "an accumulate's origin and target have different datatypes"));
    if (call->target.count != 0)
        find_span(&access, call->target.count, call->target.type);

    struct mpisecure_completion completion = {NULL, NULL, MPISECURE_AFTER_POLL};
    MPIR_Request* request = NULL;
    if (call->request != NULL) {
        request = make_request(call->win, 1);
        completion = (struct mpisecure_completion){on_ended, request, MPISECURE_AFTER_POLL};
    }
    const struct mpisecure_misuse* misuse =
        mpisecure_access_window(CORE_OF(call->win), &access, &completion);
    if (misuse == NULL) {
        if (request != NULL)
            *call->request = request;
        return MPI_SUCCESS;
    }
    if (request != NULL) {
        MPID_Request_complete(request);
        MPIR_Request_free(request);
    }
    return refuse(&access, error_for(misuse));
}

/* Zero unless they are one run that begins at their address. */
static inline size_t plain_size(struct items items) {
    size_t size = 0;
    const MPIR_Datatype* derived = NULL;
    if (HANDLE_IS_BUILTIN(items.type)) {
        size = (size_t)MPIR_Datatype_get_basic_size(items.type);
    } else {
        MPIR_Datatype_get_ptr(items.type, derived);
        size = derived->is_contig && derived->true_lb == 0 ? (size_t)derived->size : 0;
    }
    return __builtin_mul_overflow(size, items.count, &size) ? 0 : size;
}

/* In line, so that the usual call builds no structure but the core's. */
__attribute__((always_inline)) static inline int perform(enum mpisecure_action action, MPI_Op op,
                                                         struct call call) {
    const size_t size = plain_size(call.target);
    struct mpisecure_effect effect = {(uint8_t)action, MPISECURE_REPLACE, 1, 0};
    if (op != MPI_OP_NULL &&
        (size != 0 || MPIDI_SECURE_size_of(call.target.type) * call.target.count != 0)) {
        const int error = describe_effect(op, call.target.type, &effect);
        if (error != MPI_SUCCESS)
            return error;
    }
    if (size != 0 && (!mpisecure_has_operand(effect.action) || plain_size(call.operand) == size) &&
        (!mpisecure_has_result(effect.action) || plain_size(call.result) == size)) {
        char both[2 * MPISECURE_LARGEST_ELEMENT];
        if (action == MPISECURE_COMPARE_SWAP) {
            memcpy(both, call.operand.address, size);
            memcpy(both + size, call.expected, size);
        }
        if (mpisecure_try_access(CORE_OF(call.win),
                                 &(struct mpisecure_plain_access){
                                     effect, (uint32_t)call.rank, call.displacement, size,
                                     action == MPISECURE_COMPARE_SWAP ? both : call.operand.address,
                                     (void*)call.result.address, call.request != NULL})) {
            if (call.request != NULL)
                *call.request = make_request(call.win, 0);
            return MPI_SUCCESS;
        }
    }
    const struct call copy = call;
    return submit(effect, &copy);
}

#define NO_ITEMS                                                                                   \
    { NULL, 0, MPI_BYTE }

int MPIDI_SECURE_put(const void* origin, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPIR_Win* win, MPIR_Request** request) {
    return perform(MPISECURE_PUT, MPI_OP_NULL,
                   (struct call){.operand = {origin, count, type},
                                 .result = NO_ITEMS,
                                 .target = {NULL, target_count, target_type},
                                 .rank = rank,
                                 .displacement = displacement,
                                 .win = win,
                                 .request = request});
}

int MPIDI_SECURE_get(void* result, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPIR_Win* win, MPIR_Request** request) {
    return perform(MPISECURE_GET, MPI_OP_NULL,
                   (struct call){.operand = NO_ITEMS,
                                 .result = {result, count, type},
                                 .target = {NULL, target_count, target_type},
                                 .rank = rank,
                                 .displacement = displacement,
                                 .win = win,
                                 .request = request});
}

int MPIDI_SECURE_accumulate(const void* origin, MPI_Aint count, MPI_Datatype type, int rank,
                            MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                            MPI_Op op, MPIR_Win* win, MPIR_Request** request) {
    return perform(MPISECURE_ACCUMULATE, op,
                   (struct call){.operand = {origin, count, type},
                                 .result = NO_ITEMS,
                                 .target = {NULL, target_count, target_type},
                                 .rank = rank,
                                 .displacement = displacement,
                                 .win = win,
                                 .request = request});
}

int MPIDI_SECURE_get_accumulate(const void* origin, MPI_Aint count, MPI_Datatype type, void* result,
                                MPI_Aint result_count, MPI_Datatype result_type, int rank,
                                MPI_Aint displacement, MPI_Aint target_count,
                                MPI_Datatype target_type, MPI_Op op, MPIR_Win* win,
                                MPIR_Request** request) {
    const struct items operand =
        op == MPI_NO_OP ? (struct items)NO_ITEMS : (struct items){origin, count, type};
    return perform(op == MPI_NO_OP ? MPISECURE_FETCH : MPISECURE_FETCH_ACCUMULATE, op,
                   (struct call){.operand = operand,
                                 .result = {result, result_count, result_type},
                                 .target = {NULL, target_count, target_type},
                                 .rank = rank,
                                 .displacement = displacement,
                                 .win = win,
                                 .request = request});
}

__attribute__((flatten)) int MPIDI_SECURE_fetch_and_op(const void* origin, void* result,
                                                       MPI_Datatype type, int rank,
                                                       MPI_Aint displacement, MPI_Op op,
                                                       MPIR_Win* win) {
    return MPIDI_SECURE_get_accumulate(origin, 1, type, result, 1, type, rank, displacement, 1,
                                       type, op, win, NULL);
}

int MPIDI_SECURE_compare_and_swap(const void* origin, const void* compare, void* result,
                                  MPI_Datatype type, int rank, MPI_Aint displacement,
                                  MPIR_Win* win) {
    return perform(MPISECURE_COMPARE_SWAP, MPI_REPLACE,
                   (struct call){.operand = {origin, 1, type},
                                 .result = {result, 1, type},
                                 .target = {NULL, 1, type},
                                 .rank = rank,
                                 .displacement = displacement,
                                 .win = win,
                                 .expected = compare});
}
