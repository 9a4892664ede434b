/* All hosts at once, with each kind of call and sizes from one byte to the longest. */
#include "traffic.h"

struct step {
    uint64_t number;
    int size;
    int next; /* the rank that this one sends to */
    int previous;
    char* out;
    char* in;
    MPI_Win window; /* of `in` */
};

static void pass_on(const struct step* step) {
    fill(step->out, (size_t)step->size, (struct label){rank, step->next, step->number});
    MPI_Sendrecv(step->out, step->size, MPI_BYTE, step->next, 0, step->in, step->size, MPI_BYTE,
                 step->previous, 0, WORLD, MPI_STATUS_IGNORE);
    check(step->in, (size_t)step->size, (struct label){step->previous, rank, step->number},
          "MPI_Sendrecv");
}

static void put(const struct step* step) {
    fill(step->out, (size_t)step->size, (struct label){rank, step->next, step->number});
    MPI_Win_fence(MPI_MODE_NOPRECEDE, step->window);
    MPI_Put(step->out, step->size, MPI_BYTE, step->next, 0, step->size, MPI_BYTE, step->window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, step->window);
    check(step->in, (size_t)step->size, (struct label){step->previous, rank, step->number},
          "MPI_Put");
}

static void broadcast(const struct step* step) {
    const int root = (int)(scrambled(step->number) % (uint64_t)ranks);
    const struct label label = {root, root, step->number};
    if (rank == root)
        fill(step->in, (size_t)step->size, label);
    MPI_Bcast(step->in, step->size, MPI_BYTE, root, WORLD);
    if (rank != root)
        check(step->in, (size_t)step->size, label, "MPI_Bcast");
}

static void all_to_all(const struct step* step) {
    const size_t block = step->size > ranks ? (size_t)(step->size / ranks) : 1;
    for (int to = 0; to < ranks; to++)
        fill(step->out + (size_t)to * block, block, (struct label){rank, to, step->number});
    MPI_Alltoall(step->out, (int)block, MPI_BYTE, step->in, (int)block, MPI_BYTE, WORLD);
    for (int from = 0; from < ranks; from++)
        check(step->in + (size_t)from * block, block, (struct label){from, rank, step->number},
              "MPI_Alltoall");
}

static void add_up(const struct step* step) {
    uint64_t* terms = (uint64_t*)step->out;
    const size_t count = ((size_t)step->size + sizeof *terms - 1) / sizeof *terms;
    const uint64_t all = (uint64_t)ranks * ((uint64_t)ranks + 1) / 2;
    for (size_t at = 0; at < count; at++)
        terms[at] = scrambled(step->number + at) * ((uint64_t)rank + 1);
    MPI_Allreduce(MPI_IN_PLACE, terms, (int)count, MPI_UINT64_T, MPI_SUM, WORLD);
    for (size_t at = 0; at < count; at++)
        require(terms[at] == scrambled(step->number + at) * all, "MPI_Allreduce");
    checked_bytes += count * sizeof *terms;
}

void mix_traffic(double seconds) {
    static void (*const calls[])(const struct step*) = {pass_on, put, broadcast, all_to_all,
                                                        add_up};
    struct step step = {.out = allocate(LONGEST), .in = allocate(LONGEST)};
    MPI_Win_create(step.in, LONGEST, 1, MPI_INFO_NULL, WORLD, &step.window);
    const double end = MPI_Wtime() + seconds;
    for (int more = 1; more;) {
        for (size_t at = 0; at < sizeof calls / sizeof *calls; at++) {
            const uint64_t choice = scrambled(scrambled(++step.number));
            const int distance = 1 + (int)((choice >> 32) % (uint64_t)(ranks - 1));
            step.size = 1 + (int)(choice % LONGEST >> (choice >> 24) % 22);
            step.next = (rank + distance) % ranks;
            step.previous = (rank + ranks - distance) % ranks;
            calls[at](&step);
        }
        more = MPI_Wtime() < end;
        MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_LAND, WORLD);
    }
    MPI_Win_free(&step.window);
    free(step.out);
    free(step.in);
}
