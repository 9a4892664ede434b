/* MPICH's own collectives: on uneven nodes, with odd datatypes, and started again and again. */
#include "collective_call.h"

#include <malloc.h>

enum { RUNS = 3 };

static void restart(struct call* call, MPI_Request* request, int runs) {
    for (int run = 1; run <= runs; run++) {
        fill(call, run);
        MPI_Start(request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
        verify(call, run);
    }
}

static void try_call(struct call call) {
    MPI_Request request = MPI_REQUEST_NULL;
    prepare(&call);
    fill(&call, 0);
    invoke(&call, &request);
    free_handles(&call);
    if (call.form == PERSISTENT) {
        restart(&call, &request, RUNS);
        MPI_Request_free(&request);
    } else {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        verify(&call, 0);
    }
    free_buffers(&call);
}

static bool is_inter(MPI_Comm comm) {
    int inter = 0;
    MPI_Comm_test_inter(comm, &inter);
    return inter;
}

static bool is_defined(const struct call* call) {
    if (call->in_place && (call->kind <= BCAST || has(call, NEIGHBORS) || is_inter(call->comm)))
        return false;
    if (call->operation != SUM && !has(call, REDUCES))
        return false;
    return !is_inter(call->comm) || !(has(call, PREFIX) || has(call, NEIGHBORS));
}

/* In an inter-communicator, a root is among the even ranks of the world. */
static int root_number(MPI_Comm comm, int number) {
    int me = 0;
    int ranks = 0;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    if (!is_inter(comm))
        return number % ranks;
    const int root = number % ((size + 1) / 2);
    if (rank % 2 == 1)
        return root;
    return me == root ? MPI_ROOT : MPI_PROC_NULL;
}

/* With each datatype and operation, in place and not. The root moves on with every call. */
static void try_variants(struct call call, int first_root) {
    for (int variant = 0; variant < 4 * LAYOUTS; variant++) {
        call.layout = variant % LAYOUTS;
        call.in_place = variant / LAYOUTS % 2;
        call.operation = variant < 2 * LAYOUTS ? SUM : COMPOSE;
        call.root = root_number(call.comm, first_root + variant);
        if (is_defined(&call))
            try_call(call);
    }
}

/* The first `ranks` ranks and the rest, each in order of `key`, with all as neighbours. */
static MPI_Comm split(int ranks, int key) {
    static const int everyone[MAX_RANKS] = {0, 1, 2, 3, 4, 5, 6, 7};
    static const int weights[MAX_RANKS] = {0};
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm graph = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank < ranks, key, &part);
    MPI_Comm_size(part, &ranks);
    MPI_Dist_graph_create_adjacent(part, ranks, everyone, weights, ranks, everyone, weights,
                                   MPI_INFO_NULL, 0, &graph);
    MPI_Comm_free(&part);
    return graph;
}

static MPI_Comm even_and_odd(void) {
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    MPI_Comm_free(&half);
    return inter;
}

/* The collectives that go by node, on both sides of 2 KiB. For nodes of 1, 2 and 2 ranks. */
static void nodes(void) {
    MPI_Comm comms[] = {split(size, rank), split(size, rank % 2), split(3, rank), split(3, -rank)};
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        for (enum kind kind = BARRIER; kind <= SCAN; kind++)
            for (enum form form = BLOCKING; form <= NONBLOCKING; form++) {
                struct call call = {.kind = kind, .form = form, .comm = comms[i]};
                try_variants(call, 0);
                for (int root = 0; root < (kind == BCAST || kind == REDUCE ? size : 1); root++) {
                    call.pairs = 3;
                    try_variants(call, root);
                    call.pairs = 300;
                    try_variants(call, root);
                }
            }
        MPI_Comm_free(&comms[i]);
    }
}

/* On 5 ranks, which also make groups of 4 and 1, and of 3 and 2. */
static void try_each_kind(enum form form, int pairs) {
    MPI_Comm comms[] = {split(size, rank), split(4, rank), even_and_odd()};
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        for (enum kind kind = BARRIER; kind < KINDS; kind++)
            try_variants(
                (struct call){.kind = kind, .form = form, .comm = comms[i], .pairs = pairs}, pairs);
        MPI_Comm_free(&comms[i]);
    }
}

static void persistent(void) {
    try_each_kind(PERSISTENT, 7);
}

static void each_form(void) {
    for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
        try_each_kind(form, 0);
        try_each_kind(form, 301);
    }
}

static void long_messages(void) {
    static const enum kind chosen_by_size[] = {ALLGATHERV, REDUCE_SCATTER};
    for (size_t i = 0; i < COUNT_OF(chosen_by_size); i++)
        for (enum form form = BLOCKING; form <= PERSISTENT; form++)
            try_variants(
                (struct call){
                    .kind = chosen_by_size[i], .form = form, .comm = WORLD, .pairs = 24000},
                0);
}

/* Each kind at once, on a communicator that only the requests keep alive. */
static void live_and_die(MPI_Comm comm, int layout, int runs, bool free_requests) {
    struct call calls[KINDS];
    MPI_Request requests[KINDS];
    int count = 0;
    for (enum kind kind = BARRIER; kind < KINDS; kind++) {
        struct call* call = &calls[count];
        *call = (struct call){.kind = kind, .form = PERSISTENT, .comm = comm, .pairs = 5};
        call->layout = layout;
        call->root = root_number(comm, layout);
        if (!is_defined(call))
            continue;
        prepare(call);
        invoke(call, &requests[count++]);
        free_handles(call);
    }
    MPI_Comm_free(&comm);
    for (int run = 1; run <= runs; run++) {
        MPI_Status statuses[KINDS];
        for (int i = 0; i < count; i++)
            fill(&calls[i], run);
        MPI_Startall(count, requests);
        MPI_Waitall(count, requests, statuses);
        for (int i = 0; i < count; i++)
            verify(&calls[i], run);
    }
    for (int i = 0; i < count; i++) {
        if (free_requests)
            MPI_Request_free(&requests[i]);
        free_buffers(&calls[i]);
    }
}

/* A broadcast waits for rank 0, its root, while a barrier runs. Both use the communicators that
 * MPICH keeps for a node or a group. */
static void overlap_on(MPI_Comm comm, int root) {
    int value = rank == 0 ? 1 : 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Bcast_init(&value, 1, MPI_INT, root, comm, MPI_INFO_NULL, &request);
    if (rank != 0)
        MPI_Start(&request);
    MPI_Barrier(comm);
    if (rank == 0)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(root == MPI_PROC_NULL || value == 1);
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

static void overlap(void) {
    const int among_even = rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    overlap_on(split(size, rank), 0);
    overlap_on(even_and_odd(), rank % 2 == 0 ? among_even : 0);
}

static long heap_in_use(void) {
    const struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

/* Pools and caches grow in some rounds, but a leak grows in all. */
static bool heap_always_grows(int rounds, bool free_requests) {
    int on_this_rank = true;
    int on_any_rank = true;
    for (int round = 0; round < rounds && on_any_rank; round++) {
        const long before = heap_in_use();
        for (int runs = 0; runs <= RUNS; runs += RUNS) {
            live_and_die(split(size, rank), 1, runs, free_requests);
            live_and_die(split(4, rank), 2, runs, free_requests);
            live_and_die(even_and_odd(), 3, runs, free_requests);
        }
        on_this_rank = on_this_rank && heap_in_use() > before;
        MPI_Allreduce(&on_this_rank, &on_any_rank, 1, MPI_INT, MPI_LOR, WORLD);
    }
    return on_any_rank;
}

static void leaks(void) {
    CHECK(!heap_always_grows(50, true));
    CHECK(heap_always_grows(3, false));
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"nodes", nodes},         {"persistent", persistent},
                                             {"each-form", each_form}, {"long", long_messages},
                                             {"overlap", overlap},     {"leaks", leaks}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
