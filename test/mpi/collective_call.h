/* One call of any collective, in any form, checked against what MPI says that it does.
 * Data is counted in pairs of unsigned ints, which each datatype lays out in its own way. */
#pragma once

#include "check.h"

#include <stddef.h>

enum { MAX_RANKS = 8, MARGIN = 2048, GAP = 0x5a };

enum form { BLOCKING, NONBLOCKING, PERSISTENT };
enum operation { SUM, COMPOSE /* not commutative */ };

/* Where a pair's two values lie, and how far apart pairs are. */
static const struct layout {
    int first, second, stride;
} layouts[] = {
    {0, 1, 2},       /* MPI_UNSIGNED itself */
    {-900, -898, 4}, /* padded */
    {0, 3, 2},       /* longer than its extent */
    {900, 901, 2},   /* contiguous, but not at its address */
};
enum { PLAIN = 0, LAYOUTS = COUNT_OF(layouts) };

/* clang-format off */
enum kind {
    BARRIER, BCAST, REDUCE, ALLREDUCE, SCAN, EXSCAN, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK,
    GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW,
    NEIGHBOR_ALLGATHER, NEIGHBOR_ALLGATHERV, NEIGHBOR_ALLTOALL, NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW, KINDS
};
/* clang-format on */

enum trait {
    FROM_ROOT = 1 << 0,
    TO_ROOT = 1 << 1,
    SENDS_EACH = 1 << 2, /* a block for each peer, not one for all */
    RECEIVES_EACH = 1 << 3,
    UNEVEN = 1 << 4,
    TYPE_EACH = 1 << 5,
    REDUCES = 1 << 6,
    PREFIX = 1 << 7,
    SLICED = 1 << 8,
    NEIGHBORS = 1 << 9,
    EXCHANGES = SENDS_EACH | RECEIVES_EACH,
};

static const struct {
    const char* name;
    int traits;
} kinds[KINDS] = {
    [BARRIER] = {"barrier", 0},
    [BCAST] = {"bcast", FROM_ROOT},
    [REDUCE] = {"reduce", REDUCES | TO_ROOT},
    [ALLREDUCE] = {"allreduce", REDUCES},
    [SCAN] = {"scan", REDUCES | PREFIX},
    [EXSCAN] = {"exscan", REDUCES | PREFIX},
    [REDUCE_SCATTER] = {"reduce_scatter", REDUCES | SLICED | UNEVEN},
    [REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", REDUCES | SLICED},
    [GATHER] = {"gather", TO_ROOT | RECEIVES_EACH},
    [GATHERV] = {"gatherv", TO_ROOT | RECEIVES_EACH | UNEVEN},
    [SCATTER] = {"scatter", FROM_ROOT | SENDS_EACH},
    [SCATTERV] = {"scatterv", FROM_ROOT | SENDS_EACH | UNEVEN},
    [ALLGATHER] = {"allgather", RECEIVES_EACH},
    [ALLGATHERV] = {"allgatherv", RECEIVES_EACH | UNEVEN},
    [ALLTOALL] = {"alltoall", EXCHANGES},
    [ALLTOALLV] = {"alltoallv", EXCHANGES | UNEVEN},
    [ALLTOALLW] = {"alltoallw", EXCHANGES | UNEVEN | TYPE_EACH},
    [NEIGHBOR_ALLGATHER] = {"neighbor_allgather", NEIGHBORS | RECEIVES_EACH},
    [NEIGHBOR_ALLGATHERV] = {"neighbor_allgatherv", NEIGHBORS | RECEIVES_EACH | UNEVEN},
    [NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", NEIGHBORS | EXCHANGES},
    [NEIGHBOR_ALLTOALLV] = {"neighbor_alltoallv", NEIGHBORS | EXCHANGES | UNEVEN},
    [NEIGHBOR_ALLTOALLW] = {"neighbor_alltoallw", NEIGHBORS | EXCHANGES | UNEVEN | TYPE_EACH},
};

/* A buffer, and how it is described to MPI. */
struct side {
    int blocks;
    int pairs[MAX_RANKS], start[MAX_RANKS], layout[MAX_RANKS];
    int counts[MAX_RANKS], displacements[MAX_RANKS];
    MPI_Aint offsets[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
    size_t bytes;
    unsigned* memory;
};

struct call {
    enum kind kind;
    enum form form;
    MPI_Comm comm; /* for NEIGHBORS, a graph in which all ranks are neighbours, in order */
    int pairs;
    int layout;
    bool in_place;
    int root; /* as MPI takes it */
    enum operation operation;

    /* Set by prepare(). */
    int me, group, peers, inter;
    int slices[MAX_RANKS];
    struct side send, receive;
    MPI_Op op;
};

struct pair {
    unsigned first, second;
};

static inline bool has(const struct call* call, enum trait trait) {
    return (kinds[call->kind].traits & (int)trait) != 0;
}

static inline bool is_root(const struct call* call) {
    return call->root == (call->inter ? MPI_ROOT : call->me);
}

static inline bool sends(const struct call* call) {
    if (has(call, FROM_ROOT))
        return is_root(call);
    return call->kind != BARRIER && (!has(call, TO_ROOT) || call->root >= 0);
}

static inline bool receives(const struct call* call) {
    if (has(call, TO_ROOT))
        return is_root(call);
    return call->kind != BARRIER && (!has(call, FROM_ROOT) || call->root >= 0);
}

/* Whether this rank's own data starts in the buffer that it receives in. */
static inline bool shares_buffer(const struct call* call) {
    return call->kind == BCAST || (call->in_place && !has(call, FROM_ROOT) && receives(call));
}

static inline struct pair combine(enum operation operation, struct pair left, struct pair right) {
    if (operation == SUM)
        return (struct pair){left.first + right.first, left.second + right.second};
    return (struct pair){left.first * right.first, left.first * right.second + left.second};
}

/* An operation cannot ask about its datatype, which the test may have freed. */
static const struct layout* reduced_layout;

static inline void apply(enum operation operation, const unsigned* in, unsigned* inout, int count) {
    const struct layout at = *reduced_layout;
    const int pairs = reduced_layout == &layouts[PLAIN] ? count / 2 : count;
    for (int i = 0; i < pairs; i++, in += at.stride, inout += at.stride) {
        const struct pair result = combine(operation, (struct pair){in[at.first], in[at.second]},
                                           (struct pair){inout[at.first], inout[at.second]});
        inout[at.first] = result.first;
        inout[at.second] = result.second;
    }
}

static inline void sum(void* in, void* inout, int* count, MPI_Datatype* type) {
    (void)type;
    apply(SUM, in, inout, *count);
}

static inline void compose(void* in, void* inout, int* count, MPI_Datatype* type) {
    (void)type;
    apply(COMPOSE, in, inout, *count);
}

static inline MPI_Datatype type_of(int layout) {
    if (layout == PLAIN)
        return MPI_UNSIGNED;
    const struct layout at = layouts[layout];
    MPI_Datatype pair = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(2, 1, (int[]){at.first, at.second}, MPI_UNSIGNED, &pair);
    MPI_Type_create_resized(pair, at.first * (MPI_Aint)sizeof(unsigned),
                            at.stride * (MPI_Aint)sizeof(unsigned), &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&pair);
    return type;
}

static inline int elements_in(int pairs, int layout) {
    return layout == PLAIN ? 2 * pairs : pairs;
}

static inline int pairs_between(const struct call* call, int from, int to) {
    if (has(call, SLICED) && call->inter) /* both groups' slices must have one sum */
        return call->pairs * call->peers;
    if (!has(call, UNEVEN))
        return call->pairs;
    const int which = (has(call, RECEIVES_EACH) ? from : 0) + (has(call, SENDS_EACH) ? to : 0) +
                      (has(call, SLICED) ? to : 0);
    return (int[]){call->pairs, 0, 2 * call->pairs + 1}[which % 3];
}

static inline int pairs_before_slice(const struct call* call, int slice) {
    int pairs = 0;
    for (int to = 0; to < slice; to++)
        pairs += pairs_between(call, 0, to);
    return pairs;
}

/* Uneven blocks of odd layouts lie apart, and in reverse order. */
static inline void lay_out(const struct call* call, struct side* side, int layout) {
    const bool apart = has(call, UNEVEN) && !has(call, SLICED) && call->layout % 2 == 1;
    int next = 0;
    for (int i = 0; i < side->blocks; i++) {
        const int block = apart ? side->blocks - 1 - i : i;
        const int own = has(call, TYPE_EACH) ? (layout + block) % LAYOUTS : layout;
        const struct layout at = layouts[own];
        side->layout[block] = own;
        side->types[block] = type_of(own);
        side->counts[block] = elements_in(side->pairs[block], own);
        side->start[block] = has(call, TYPE_EACH) ? next - at.first : next;
        side->offsets[block] = side->start[block] * (MPI_Aint)sizeof(unsigned);
        side->displacements[block] =
            has(call, TYPE_EACH) ? (int)side->offsets[block] : elements_in(next / at.stride, own);
        next += (side->pairs[block] + (apart || has(call, TYPE_EACH))) * at.stride;
    }
    side->bytes = (size_t)(next + 2 * MARGIN) * sizeof(unsigned);
    side->memory = zeros(side->bytes);
}

/* Unless they reduce, ranks describe the same data with different datatypes. */
static inline void prepare(struct call* call) {
    MPI_Comm_rank(call->comm, &call->me);
    MPI_Comm_size(call->comm, &call->group);
    MPI_Comm_test_inter(call->comm, &call->inter);
    call->peers = call->group;
    if (call->inter)
        MPI_Comm_remote_size(call->comm, &call->peers);
    CHECK(call->group <= MAX_RANKS && call->peers <= MAX_RANKS);

    call->send.blocks = has(call, SENDS_EACH) ? call->peers : 1;
    call->receive.blocks = has(call, RECEIVES_EACH) ? call->peers : 1;
    for (int peer = 0; peer < call->peers; peer++) {
        call->send.pairs[peer] = pairs_between(call, call->me, peer);
        call->receive.pairs[peer] = pairs_between(call, peer, call->me);
    }
    if (has(call, SLICED)) {
        call->send.pairs[0] = call->receive.pairs[0] = pairs_before_slice(call, call->group);
        for (int to = 0; to < call->group; to++)
            call->slices[to] = elements_in(pairs_between(call, 0, to), call->layout);
    }
    const int shift = has(call, REDUCES) ? 0 : 1;
    lay_out(call, &call->send, (call->layout + shift * 2 * call->me) % LAYOUTS);
    lay_out(call, &call->receive, (call->layout + shift * (call->me + 1)) % LAYOUTS);

    reduced_layout = &layouts[call->layout];
    call->op = MPI_SUM;
    if (call->layout != PLAIN || call->operation != SUM)
        MPI_Op_create(call->operation == SUM ? sum : compose, call->operation == SUM, &call->op);
}

static inline void free_types(struct side* side) {
    for (int block = 0; block < side->blocks; block++)
        if (side->layout[block] != PLAIN)
            MPI_Type_free(&side->types[block]);
}

static inline void free_handles(struct call* call) {
    if (call->op != MPI_SUM)
        MPI_Op_free(&call->op);
    free_types(&call->send);
    free_types(&call->receive);
}

static inline void free_buffers(struct call* call) {
    free(call->send.memory);
    free(call->receive.memory);
}

static inline struct pair datum(const struct call* call, int run, int from, int to, int index) {
    const int block = (run * MAX_RANKS + from) * MAX_RANKS + (has(call, SENDS_EACH) ? to : 0);
    const unsigned mixed = (unsigned)block * 2654435761U + (unsigned)index * 40503U;
    return (struct pair){mixed | 1, mixed >> 3};
}

static inline void put(const struct side* side, unsigned* memory, int block, int index,
                       struct pair pair) {
    const struct layout at = layouts[side->layout[block]];
    unsigned* place = memory + MARGIN + side->start[block] + (ptrdiff_t)index * at.stride;
    place[at.first] = pair.first;
    place[at.second] = pair.second;
}

/* Gives each run of a call data of its own. */
static inline void fill(struct call* call, int run) {
    memset(call->send.memory, GAP, call->send.bytes);
    memset(call->receive.memory, GAP, call->receive.bytes);
    const struct side* side = shares_buffer(call) ? &call->receive : &call->send;
    for (int to = 0; sends(call) && to < call->send.blocks; to++) {
        const int block = side->blocks > call->send.blocks ? call->me : to;
        for (int i = 0; i < call->send.pairs[to]; i++)
            put(side, side->memory, block, i, datum(call, run, call->me, to, i));
    }
}

static inline struct pair result(const struct call* call, int run, int block, int index) {
    if (!has(call, REDUCES))
        return datum(call, run, has(call, FROM_ROOT) ? call->root : block, call->me, index);
    if (has(call, SLICED))
        index += pairs_before_slice(call, call->me);
    const int ranks = has(call, PREFIX) ? call->me + (call->kind == SCAN) : call->peers;
    struct pair total = datum(call, run, 0, 0, index);
    for (int from = 1; from < ranks; from++)
        total = combine(call->operation, total, datum(call, run, from, 0, index));
    return total;
}

/* Compares the gaps and margins too. */
static inline void verify(const struct call* call, int run) {
    const struct side* side = &call->receive;
    if (!receives(call) || (call->kind == EXSCAN && call->me == 0) ||
        (has(call, FROM_ROOT) && call->in_place && is_root(call)))
        return;
    unsigned* wanted = memset(zeros(side->bytes), GAP, side->bytes);
    if (has(call, SLICED) && call->in_place) /* what lies past the slice is undefined */
        memcpy(wanted, side->memory, side->bytes);
    for (int block = 0; block < side->blocks; block++)
        for (int i = pairs_between(call, block, call->me) - 1; i >= 0; i--)
            put(side, wanted, block, i, result(call, run, block, i));
    const bool right = memcmp(wanted, side->memory, side->bytes) == 0;
    if (!right)
        (void)fprintf(stderr,
                      "%s: form %d, %d + %d ranks, %d pairs, layout %d, in place %d, root %d, "
                      "operation %d, run %d\n",
                      kinds[call->kind].name, call->form, call->group, call->inter * call->peers,
                      call->pairs, call->layout, call->in_place, call->root, call->operation, run);
    CHECK(right);
    free(wanted);
}

#define IN_ANY_FORM(blocking, nonblocking, ...)                                                    \
    (call->form == BLOCKING      ? blocking(__VA_ARGS__)                                           \
     : call->form == NONBLOCKING ? nonblocking(__VA_ARGS__, request)                               \
                                 : blocking##_init(__VA_ARGS__, MPI_INFO_NULL, request))

static inline int invoke(const struct call* call, MPI_Request* request) {
    const struct side* s = &call->send;
    const struct side* r = &call->receive;
    const bool keeps_own = has(call, SENDS_EACH) && has(call, FROM_ROOT) && call->in_place;
    /* NOLINTBEGIN(performance-no-int-to-ptr): MPI_IN_PLACE is one */
    const void* from = shares_buffer(call) ? MPI_IN_PLACE : s->memory + MARGIN;
    void* to = keeps_own && is_root(call) ? MPI_IN_PLACE : r->memory + MARGIN;
    /* NOLINTEND(performance-no-int-to-ptr) */
    const MPI_Comm comm = call->comm;
#define SEND_ONE from, s->counts[0], s->types[0]
#define SEND_V from, s->counts, s->displacements, s->types[0]
#define RECEIVE_ONE to, r->counts[0], r->types[0]
#define RECEIVE_V to, r->counts, r->displacements, r->types[0]
#define REDUCTION(count) from, to, count, r->types[0], call->op
    switch (call->kind) {
    case BARRIER:
        return IN_ANY_FORM(MPI_Barrier, MPI_Ibarrier, comm);
    case BCAST:
        return IN_ANY_FORM(MPI_Bcast, MPI_Ibcast, RECEIVE_ONE, call->root, comm);
    case REDUCE:
        return IN_ANY_FORM(MPI_Reduce, MPI_Ireduce, REDUCTION(r->counts[0]), call->root, comm);
    case ALLREDUCE:
        return IN_ANY_FORM(MPI_Allreduce, MPI_Iallreduce, REDUCTION(r->counts[0]), comm);
    case SCAN:
        return IN_ANY_FORM(MPI_Scan, MPI_Iscan, REDUCTION(r->counts[0]), comm);
    case EXSCAN:
        return IN_ANY_FORM(MPI_Exscan, MPI_Iexscan, REDUCTION(r->counts[0]), comm);
    case REDUCE_SCATTER:
        return IN_ANY_FORM(MPI_Reduce_scatter, MPI_Ireduce_scatter, REDUCTION(call->slices), comm);
    case REDUCE_SCATTER_BLOCK:
        return IN_ANY_FORM(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
                           REDUCTION(call->slices[0]), comm);
    case GATHER:
        return IN_ANY_FORM(MPI_Gather, MPI_Igather, SEND_ONE, RECEIVE_ONE, call->root, comm);
    case GATHERV:
        return IN_ANY_FORM(MPI_Gatherv, MPI_Igatherv, SEND_ONE, RECEIVE_V, call->root, comm);
    case SCATTER:
        return IN_ANY_FORM(MPI_Scatter, MPI_Iscatter, SEND_ONE, RECEIVE_ONE, call->root, comm);
    case SCATTERV:
        return IN_ANY_FORM(MPI_Scatterv, MPI_Iscatterv, SEND_V, RECEIVE_ONE, call->root, comm);
    case ALLGATHER:
        return IN_ANY_FORM(MPI_Allgather, MPI_Iallgather, SEND_ONE, RECEIVE_ONE, comm);
    case ALLGATHERV:
        return IN_ANY_FORM(MPI_Allgatherv, MPI_Iallgatherv, SEND_ONE, RECEIVE_V, comm);
    case ALLTOALL:
        return IN_ANY_FORM(MPI_Alltoall, MPI_Ialltoall, SEND_ONE, RECEIVE_ONE, comm);
    case ALLTOALLV:
        return IN_ANY_FORM(MPI_Alltoallv, MPI_Ialltoallv, SEND_V, RECEIVE_V, comm);
    case ALLTOALLW:
        return IN_ANY_FORM(MPI_Alltoallw, MPI_Ialltoallw, from, s->counts, s->displacements,
                           s->types, to, r->counts, r->displacements, r->types, comm);
    case NEIGHBOR_ALLGATHER:
        return IN_ANY_FORM(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, SEND_ONE, RECEIVE_ONE,
                           comm);
    case NEIGHBOR_ALLGATHERV:
        return IN_ANY_FORM(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, SEND_ONE, RECEIVE_V,
                           comm);
    case NEIGHBOR_ALLTOALL:
        return IN_ANY_FORM(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, SEND_ONE, RECEIVE_ONE,
                           comm);
    case NEIGHBOR_ALLTOALLV:
        return IN_ANY_FORM(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, SEND_V, RECEIVE_V,
                           comm);
    default:
        return IN_ANY_FORM(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, from, s->counts,
                           s->offsets, s->types, to, r->counts, r->offsets, r->types, comm);
    }
}
