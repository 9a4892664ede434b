/* The measuring half of `mpisecure bench`. It is plain MPI, so it builds with any MPI.
 *
 *   mpiexec -n RANKS measure SECONDS {latency|bandwidth|two-way|rate BYTES}...
 *
 * Ranks 2k and 2k + 1 are a pair, and all pairs work at once. Rank 0 prints one JSON object
 * a line, with its own latencies and the sum of all pairs' throughputs.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_IN_FLIGHT = 64,
    WINDOW_BYTES = 8 << 20,
    TRIAL_ROUNDS = 5,
    LEAST_ROUNDS = 10,
    MOST_ROUNDS = 2000000,
    BINS_PER_DOUBLING = 8,
};

struct test {
    int rank;
    int other;
    bool first; /* of its pair */
    bool two_way;
    int bytes;
    int window; /* messages in a round */
    unsigned char* outgoing;
    unsigned char* incoming;
    void (*round)(const struct test*);
};

static void stop(const char* reason) {
    (void)fprintf(stderr, "measure: %s\n", reason);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void* allocate(size_t size) {
    void* memory = calloc(size + 1, 1);
    if (memory == NULL)
        stop("out of memory");
    return memory;
}

static void ping_pong(const struct test* test) {
    if (test->first)
        MPI_Send(test->outgoing, test->bytes, MPI_BYTE, test->other, 0, MPI_COMM_WORLD);
    MPI_Recv(test->incoming, test->bytes, MPI_BYTE, test->other, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    if (!test->first)
        MPI_Send(test->outgoing, test->bytes, MPI_BYTE, test->other, 0, MPI_COMM_WORLD);
}

/* A window of messages from the first rank, or from both, each with a buffer of its own.
 * Then an empty reply. */
static void stream(const struct test* test) {
    MPI_Request requests[2 * MOST_IN_FLIGHT];
    MPI_Status statuses[2 * MOST_IN_FLIGHT];
    int started = 0;
    for (int i = 0; i < test->window && (!test->first || test->two_way); i++)
        MPI_Irecv(test->incoming + (size_t)i * (size_t)test->bytes, test->bytes, MPI_BYTE,
                  test->other, 0, MPI_COMM_WORLD, &requests[started++]);
    for (int i = 0; i < test->window && (test->first || test->two_way); i++)
        MPI_Isend(test->outgoing + (size_t)i * (size_t)test->bytes, test->bytes, MPI_BYTE,
                  test->other, 0, MPI_COMM_WORLD, &requests[started++]);
    MPI_Waitall(started, requests, statuses);
    if (test->first)
        MPI_Recv(NULL, 0, MPI_BYTE, test->other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, test->other, 1, MPI_COMM_WORLD);
}

static int by_value(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

/* The time of each round, sorted. What the rounds delivered is checked afterwards. */
static double* time_rounds(const struct test* test, int rounds) {
    const size_t total = (size_t)test->window * (size_t)test->bytes;
    double* times = allocate((size_t)rounds * sizeof *times);
    for (size_t i = 0; i < total; i++) {
        test->outgoing[i] = (unsigned char)(1 + (i + (size_t)rounds) % 251);
        test->incoming[i] = 0;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double before = MPI_Wtime();
    for (int i = 0; i < rounds; i++) {
        test->round(test);
        const double now = MPI_Wtime();
        times[i] = now - before;
        before = now;
    }
    if ((!test->first || test->two_way || test->round == ping_pong) &&
        memcmp(test->incoming, test->outgoing, total) != 0)
        stop("the data that arrived is not the data that was sent");
    qsort(times, (size_t)rounds, sizeof *times, by_value);
    return times;
}

static double quantile(const double* times, int rounds, double fraction) {
    return times[(int)(fraction * (rounds - 1) + 0.5)];
}

/* Also warms up: connections, caches and clock speeds. */
static int rounds_to_fill(const struct test* test, double seconds) {
    int rounds = TRIAL_ROUNDS;
    for (int pass = 0; pass < 2; pass++) {
        double* times = time_rounds(test, rounds);
        const double wanted = (pass == 0 ? seconds / 10 : seconds) / quantile(times, rounds, 0.5);
        free(times);
        rounds = wanted < MOST_ROUNDS ? (int)wanted : MOST_ROUNDS;
        rounds = rounds < LEAST_ROUNDS ? LEAST_ROUNDS : rounds;
        MPI_Bcast(&rounds, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return rounds;
}

/* Pairs of a bin's upper edge and its count. Empty bins are left out. */
static void print_histogram(const double* times, int rounds) {
    double doubled = 1.0 / 1024; /* microseconds */
    const char* separator = "";
    printf(", \"histogram_us\": [");
    for (int next = 0; next < rounds;) {
        for (int bin = 1; bin <= BINS_PER_DOUBLING; bin++) {
            const double edge = doubled * (1 + (double)bin / BINS_PER_DOUBLING);
            const int before = next;
            while (next < rounds && times[next] / 2 * 1e6 <= edge)
                next++;
            if (next == before)
                continue;
            printf("%s[%.6g, %d]", separator, edge, next - before);
            separator = ", ";
        }
        doubled *= 2;
    }
    printf("]");
}

static void print_latencies(const double* times, int rounds) {
    static const struct {
        const char* name;
        double fraction;
    } points[] = {{"min", 0},    {"p50", 0.5},     {"p90", 0.9},
                  {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}};
    for (size_t i = 0; i < sizeof points / sizeof *points; i++)
        printf(", \"%s_us\": %.6g", points[i].name,
               quantile(times, rounds, points[i].fraction) / 2 * 1e6);
    print_histogram(times, rounds);
}

static void report(const char* name, const struct test* test, const double* times, int rounds) {
    const double own =
        test->first ? test->window * (test->two_way ? 2 : 1) / quantile(times, rounds, 0.5) : 0;
    double messages_per_s = 0;
    MPI_Reduce(&own, &messages_per_s, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (test->rank != 0)
        return;
    printf("{\"test\": \"%s\", \"bytes\": %d, \"samples\": %d", name, test->bytes, rounds);
    if (test->round == ping_pong)
        print_latencies(times, rounds);
    else if (strcmp(name, "rate") == 0)
        printf(", \"million_per_s\": %.6g", messages_per_s / 1e6);
    else
        printf(", \"gb_per_s\": %.6g", messages_per_s * test->bytes / 1e9);
    printf("}\n");
    (void)fflush(stdout);
}

static void measure(int rank, const char* name, long bytes, double seconds) {
    if (bytes < 0 || bytes > 1 << 30)
        stop("a size must be from 0 to 1 GiB");
    struct test test = {.rank = rank,
                        .other = rank ^ 1,
                        .first = rank % 2 == 0,
                        .two_way = strcmp(name, "two-way") == 0,
                        .bytes = (int)bytes,
                        .window = 1,
                        .round = ping_pong};
    if (test.two_way || strcmp(name, "bandwidth") == 0 || strcmp(name, "rate") == 0) {
        test.round = stream;
        for (test.window = MOST_IN_FLIGHT; test.window > 2 && test.window * bytes > WINDOW_BYTES;)
            test.window /= 2;
    } else if (strcmp(name, "latency") != 0) {
        stop("a test must be latency, bandwidth, two-way or rate");
    }
    test.outgoing = allocate((size_t)(test.window * bytes));
    test.incoming = allocate((size_t)(test.window * bytes));
    const int rounds = rounds_to_fill(&test, seconds);
    double* times = time_rounds(&test, rounds);
    report(name, &test, times, rounds);
    free(times);
    free(test.outgoing);
    free(test.incoming);
}

/* The first line of the version, and MPICH's device line if there is one. */
static void print_library(void) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    for (char* letter = version; *letter != '\0'; letter++)
        if (*letter == '"' || *letter == '\\' || *letter == '\t')
            *letter = ' ';
    const char* device = strstr(version, "MPICH Device: ");
    device = device != NULL ? strchr(device, ':') + 1 : "";
    printf("{\"library\": \"%.*s%.*s\"}\n", (int)strcspn(version, "\n"), version,
           (int)strcspn(device, "\n"), device);
}

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size % 2 != 0)
        stop("it needs pairs of ranks, and the mpiexec of the MPI that it was built with");
    if (argc % 2 != 0)
        stop("usage: measure SECONDS {TEST BYTES}...");
    if (rank == 0)
        print_library();
    for (int i = 2; i < argc; i += 2)
        measure(rank, argv[i], strtol(argv[i + 1], NULL, 10), strtod(argv[1], NULL));
    MPI_Finalize();
    return EXIT_SUCCESS;
}
