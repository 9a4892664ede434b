/* Latency, bandwidth and rate: the first pair's latencies, and the sum of all pairs' throughputs.
 */
#include "measure.h"

enum { MOST_IN_FLIGHT = 64, WINDOW_BYTES = 8 << 20, TRIAL_ROUNDS = 5, LEAST_ROUNDS = 10 };

struct test {
    int other;
    bool first; /* of its pair */
    bool two_way;
    int bytes;
    int window; /* messages in a round */
    unsigned char* outgoing;
    unsigned char* incoming;
    void (*round)(const struct test*);
};

static void ping_pong(const struct test* test) {
    if (test->first)
        MPI_Send(test->outgoing, test->bytes, MPI_BYTE, test->other, 0, WORLD);
    MPI_Recv(test->incoming, test->bytes, MPI_BYTE, test->other, 0, WORLD, MPI_STATUS_IGNORE);
    if (!test->first)
        MPI_Send(test->outgoing, test->bytes, MPI_BYTE, test->other, 0, WORLD);
}

/* A window of messages from the first rank, or from both, each with a buffer of its own.
 * Then an empty reply. */
static void stream(const struct test* test) {
    MPI_Request requests[2 * MOST_IN_FLIGHT];
    MPI_Status statuses[2 * MOST_IN_FLIGHT];
    int started = 0;
    for (int i = 0; i < test->window && (!test->first || test->two_way); i++)
        MPI_Irecv(test->incoming + (size_t)i * (size_t)test->bytes, test->bytes, MPI_BYTE,
                  test->other, 0, WORLD, &requests[started++]);
    for (int i = 0; i < test->window && (test->first || test->two_way); i++)
        MPI_Isend(test->outgoing + (size_t)i * (size_t)test->bytes, test->bytes, MPI_BYTE,
                  test->other, 0, WORLD, &requests[started++]);
    MPI_Waitall(started, requests, statuses);
    if (test->first)
        MPI_Recv(NULL, 0, MPI_BYTE, test->other, 1, WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, test->other, 1, WORLD);
}

/* The time of each round, sorted. What the rounds delivered is checked afterwards. */
static double* time_rounds(const struct test* test, int rounds) {
    const size_t total = (size_t)test->window * (size_t)test->bytes;
    double* times = allocate((size_t)rounds * sizeof *times);
    fill(test->outgoing, total, rounds);
    memset(test->incoming, 0, total);
    MPI_Barrier(WORLD);
    double before = MPI_Wtime();
    for (int i = 0; i < rounds; i++) {
        test->round(test);
        const double now = MPI_Wtime();
        times[i] = now - before;
        before = now;
    }
    if (!test->first || test->two_way || test->round == ping_pong)
        check(test->incoming, total, rounds);
    sort(times, rounds);
    return times;
}

/* Also warms up: connections, caches and clock speeds. */
static int rounds_to_fill(const struct test* test, double seconds) {
    int rounds = TRIAL_ROUNDS;
    for (int pass = 0; pass < 2; pass++) {
        double* times = time_rounds(test, rounds);
        rounds = rounds_in(pass == 0 ? seconds / 10 : seconds, quantile(times, rounds, 0.5),
                           LEAST_ROUNDS);
        free(times);
    }
    return rounds;
}

static void report(const struct request* request, const struct test* test, const double* times,
                   int rounds) {
    const double own =
        test->first ? test->window * (test->two_way ? 2 : 1) / quantile(times, rounds, 0.5) : 0;
    double messages_per_s = 0;
    MPI_Reduce(&own, &messages_per_s, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    if (request->rank != 0)
        return;
    begin_result(request, "bytes", rounds);
    if (test->round == ping_pong)
        add_distribution(times, rounds, 0.5);
    else if (strstr(request->name, "rate") != NULL)
        add_figure("million_per_s", messages_per_s / 1e6);
    else
        add_figure("gb_per_s", messages_per_s * test->bytes / 1e9);
    end_result();
}

bool measure_pairs(const struct request* request) {
    const char* name = request->name;
    const long bytes = request->size;
    struct test test = {.other = request->rank ^ 1,
                        .first = request->rank % 2 == 0,
                        .two_way = strcmp(name, "two-way") == 0,
                        .bytes = request->size,
                        .window = 1,
                        .round = ping_pong};
    if (test.two_way || strcmp(name, "bandwidth") == 0 || strcmp(name, "rate") == 0) {
        test.round = stream;
        for (test.window = MOST_IN_FLIGHT; test.window > 2 && test.window * bytes > WINDOW_BYTES;)
            test.window /= 2;
    } else if (strcmp(name, "burst-rate") == 0) {
        test.round = stream;
        test.window = BURST;
    } else if (strcmp(name, "latency") != 0) {
        return false;
    }
    test.outgoing = allocate((size_t)(test.window * bytes));
    test.incoming = allocate((size_t)(test.window * bytes));
    const int rounds = rounds_to_fill(&test, request->seconds);
    double* times = time_rounds(&test, rounds);
    report(request, &test, times, rounds);
    free(times);
    free(test.outgoing);
    free(test.incoming);
    return true;
}
