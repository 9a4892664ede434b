/* The time of a collective call on all ranks, from the last arrival to the last exit.
 * A name is CALL, or CALL:late:MICROSECONDS or CALL:random:MICROSECONDS. */
#include "measure.h"

enum { WARM_ROUNDS = 3, LEAST_ROUNDS = 10, CLOCK_TRIALS = 20 };
enum call { ALLTOALL, ALLGATHER, BCAST, ALLREDUCE, CALLS };

static const char* const names[CALLS] = {"alltoall", "allgather", "bcast", "allreduce"};

struct collective {
    enum call call;
    int rank;
    int ranks;
    int bytes;
    unsigned char* outgoing;
    unsigned char* incoming;
    bool random; /* or else one rank is late, each in its turn */
    double skew;
    double clock_offset;
};

/* What to add to this rank's clock to get rank 0's, from the quickest of a few round trips. */
static double find_clock_offset(int rank, int ranks) {
    double offset = 0;
    double quickest = 1e9;
    for (int trial = 0; trial < CLOCK_TRIALS * (rank == 0 ? ranks - 1 : 1); trial++) {
        double time = MPI_Wtime();
        if (rank == 0) {
            const int other = 1 + trial / CLOCK_TRIALS;
            MPI_Recv(NULL, 0, MPI_BYTE, other, 0, WORLD, MPI_STATUS_IGNORE);
            time = MPI_Wtime();
            MPI_Send(&time, 1, MPI_DOUBLE, other, 0, WORLD);
            continue;
        }
        const double start = time;
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, &time, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        const double trip = MPI_Wtime() - start;
        offset = trip < quickest ? time - start - trip / 2 : offset;
        quickest = trip < quickest ? trip : quickest;
    }
    return offset;
}

static void call_once(const struct collective* test) {
    const int bytes = test->bytes;
    if (test->call == ALLTOALL)
        MPI_Alltoall(test->outgoing, bytes, MPI_BYTE, test->incoming, bytes, MPI_BYTE, WORLD);
    else if (test->call == ALLGATHER)
        MPI_Allgather(test->outgoing, bytes, MPI_BYTE, test->incoming, bytes, MPI_BYTE, WORLD);
    else if (test->call == BCAST)
        MPI_Bcast(test->rank == 0 ? test->outgoing : test->incoming, bytes, MPI_BYTE, 0, WORLD);
    else
        MPI_Allreduce(test->outgoing, test->incoming, bytes, MPI_BYTE, MPI_BOR, WORLD);
}

static double time_call(const struct collective* test, int round) {
    const unsigned hash = (unsigned)(round * test->ranks + test->rank) * 2654435761U;
    const double share = test->random ? (hash >> 16) / 65536.0 : round % test->ranks == test->rank;
    double times[2];
    double latest[2];
    MPI_Barrier(WORLD);
    stay_away(share * test->skew);
    times[0] = MPI_Wtime() + test->clock_offset;
    call_once(test);
    times[1] = MPI_Wtime() + test->clock_offset;
    MPI_Allreduce(times, latest, 2, MPI_DOUBLE, MPI_MAX, WORLD);
    return latest[1] - latest[0];
}

static int seed_of(const struct collective* test, int from, int to) {
    return test->call == ALLREDUCE ? 0 : from + (test->call == ALLTOALL ? 17 * to : 0);
}

static void time_collective(const struct request* request, const struct collective* test) {
    const size_t bytes = (size_t)test->bytes;
    for (int to = 0; to < (test->call == ALLTOALL ? test->ranks : 1); to++)
        fill(test->outgoing + (size_t)to * bytes, bytes, seed_of(test, test->rank, to));
    const double start = MPI_Wtime();
    for (int i = 0; i < WARM_ROUNDS; i++)
        time_call(test, i);
    const int rounds =
        rounds_in(request->seconds, (MPI_Wtime() - start) / WARM_ROUNDS, LEAST_ROUNDS);
    double* times = allocate((size_t)rounds * sizeof *times);
    for (int i = 0; i < rounds; i++)
        times[i] = time_call(test, i);
    for (int from = 0; from < (test->call <= ALLGATHER ? test->ranks : test->rank != 0); from++)
        check(test->incoming + (size_t)from * bytes, bytes, seed_of(test, from, test->rank));
    sort(times, rounds);
    if (test->rank == 0) {
        begin_result(request, "bytes", rounds);
        add_distribution(times, rounds, 1);
        end_result();
    }
    free(times);
}

bool measure_collectives(const struct request* request) {
    struct collective test = {.rank = request->rank, .bytes = request->size};
    const size_t length = strcspn(request->name, ":");
    while (test.call < CALLS && (strlen(names[test.call]) != length ||
                                 strncmp(request->name, names[test.call], length) != 0))
        test.call++;
    if (test.call == CALLS)
        return false;
    test.random = strstr(request->name, ":random:") != NULL;
    if (test.random || strstr(request->name, ":late:") != NULL)
        test.skew = strtod(strrchr(request->name, ':') + 1, NULL) / 1e6;
    MPI_Comm_size(WORLD, &test.ranks);
    test.clock_offset = find_clock_offset(test.rank, test.ranks);
    test.outgoing = allocate((size_t)test.bytes * (size_t)(test.call == ALLTOALL ? test.ranks : 1));
    test.incoming =
        allocate((size_t)test.bytes * (size_t)(test.call <= ALLGATHER ? test.ranks : 1));
    time_collective(request, &test);
    free(test.outgoing);
    free(test.incoming);
    return true;
}
