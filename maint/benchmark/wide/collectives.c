/* Collective calls on both ranks. Reductions add doubles. */
#include "wide.h"

#define OUT s->outgoing, s->bytes, MPI_BYTE
#define IN s->incoming, s->bytes, MPI_BYTE
#define COUNTS ((int[]){s->bytes, s->bytes})
#define PLACES ((int[]){0, s->bytes})
#define TYPES ((MPI_Datatype[]){MPI_BYTE, MPI_BYTE})
#define OUT_V s->outgoing, COUNTS, PLACES
#define IN_V s->incoming, COUNTS, PLACES
#define SUM s->outgoing, s->incoming, s->doubles, MPI_DOUBLE, MPI_SUM

#define BLOCKING(name, call)                                                                       \
    static void name(struct state* s) {                                                            \
        (void)s;                                                                                   \
        call;                                                                                      \
    }
#define NON_BLOCKING(name, call, ...)                                                              \
    static void name(struct state* s) {                                                            \
        call(__VA_ARGS__, &s->requests[0]);                                                        \
        MPI_Wait(&s->requests[0], MPI_STATUS_IGNORE); /* NOLINT(*.MPI-Checker) */                  \
    }

BLOCKING(barrier, MPI_Barrier(WORLD))
BLOCKING(bcast, MPI_Bcast(OUT, 0, WORLD))
BLOCKING(gather, MPI_Gather(OUT, IN, 0, WORLD))
BLOCKING(gatherv, MPI_Gatherv(OUT, IN_V, MPI_BYTE, 0, WORLD))
BLOCKING(scatter, MPI_Scatter(OUT, IN, 0, WORLD))
BLOCKING(scatterv, MPI_Scatterv(OUT_V, MPI_BYTE, IN, 0, WORLD))
BLOCKING(allgather, MPI_Allgather(OUT, IN, WORLD))
BLOCKING(allgatherv, MPI_Allgatherv(OUT, IN_V, MPI_BYTE, WORLD))
BLOCKING(alltoall, MPI_Alltoall(OUT, IN, WORLD))
BLOCKING(alltoallv, MPI_Alltoallv(OUT_V, MPI_BYTE, IN_V, MPI_BYTE, WORLD))
BLOCKING(alltoallw, MPI_Alltoallw(OUT_V, TYPES, IN_V, TYPES, WORLD))
BLOCKING(reduce, MPI_Reduce(SUM, 0, WORLD))
BLOCKING(allreduce, MPI_Allreduce(SUM, WORLD))
BLOCKING(reduce_scatter,
         MPI_Reduce_scatter(s->outgoing, s->incoming, (int[]){s->doubles, s->doubles}, MPI_DOUBLE,
                            MPI_SUM, WORLD))
BLOCKING(reduce_scatter_block, MPI_Reduce_scatter_block(SUM, WORLD))
BLOCKING(scan, MPI_Scan(SUM, WORLD))
BLOCKING(exscan, MPI_Exscan(SUM, WORLD))
BLOCKING(neighbour_allgather, MPI_Neighbor_allgather(OUT, IN, s->comm))
BLOCKING(neighbour_alltoall, MPI_Neighbor_alltoall(OUT, IN, s->comm))
NON_BLOCKING(ibarrier, MPI_Ibarrier, WORLD)
NON_BLOCKING(ibcast, MPI_Ibcast, OUT, 0, WORLD)
NON_BLOCKING(ialltoall, MPI_Ialltoall, OUT, IN, WORLD)
NON_BLOCKING(iallreduce, MPI_Iallreduce, SUM, WORLD)

static void make_line(struct state* s) {
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &s->comm);
}

static void make_allreduce(struct state* s) {
    MPI_Allreduce_init(SUM, WORLD, MPI_INFO_NULL, &s->requests[0]);
}

const struct test collective_tests[] = {
    {"barrier", barrier, NULL},
    {"bcast", bcast, NULL},
    {"gather", gather, NULL},
    {"gatherv", gatherv, NULL},
    {"scatter", scatter, NULL},
    {"scatterv", scatterv, NULL},
    {"allgather", allgather, NULL},
    {"allgatherv", allgatherv, NULL},
    {"alltoall", alltoall, NULL},
    {"alltoallv", alltoallv, NULL},
    {"alltoallw", alltoallw, NULL},
    {"reduce", reduce, NULL},
    {"allreduce", allreduce, NULL},
    {"reduce-scatter", reduce_scatter, NULL},
    {"reduce-scatter-block", reduce_scatter_block, NULL},
    {"scan", scan, NULL},
    {"exscan", exscan, NULL},
    {"neighbor-allgather", neighbour_allgather, make_line},
    {"neighbor-alltoall", neighbour_alltoall, make_line},
    {"ibarrier", ibarrier, NULL},
    {"ibcast", ibcast, NULL},
    {"ialltoall", ialltoall, NULL},
    {"iallreduce", iallreduce, NULL},
    {"persistent-allreduce", start_and_wait, make_allreduce},
    {NULL, NULL, NULL},
};
