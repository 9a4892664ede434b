/* The measuring half of `mpisecure bench`. It is plain MPI, so it builds with any MPI.
 *
 *   mpiexec -n 2 measure SECONDS {latency|bandwidth BYTES}...
 *
 * Rank 0 prints one JSON object a line.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_IN_FLIGHT = 64,
    WINDOW_BYTES = 8 << 20,
    TRIAL_ROUNDS = 5,
    LEAST_ROUNDS = 10,
    MOST_ROUNDS = 2000000,
};

struct test {
    int rank;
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
    const int other = 1 - test->rank;
    if (test->rank == 0)
        MPI_Send(test->outgoing, test->bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD);
    MPI_Recv(test->incoming, test->bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (test->rank == 1)
        MPI_Send(test->outgoing, test->bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD);
}

/* A window of messages from rank 0, each with a buffer of its own, and an empty reply. */
static void stream(const struct test* test) {
    MPI_Request requests[MOST_IN_FLIGHT];
    MPI_Status statuses[MOST_IN_FLIGHT];
    for (int i = 0; i < test->window; i++) {
        const size_t at = (size_t)i * (size_t)test->bytes;
        if (test->rank == 0)
            MPI_Isend(test->outgoing + at, test->bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD,
                      &requests[i]);
        else
            MPI_Irecv(test->incoming + at, test->bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                      &requests[i]);
    }
    MPI_Waitall(test->window, requests, statuses);
    if (test->rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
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
    if ((test->rank == 1 || test->round == ping_pong) &&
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

static void print_result(const char* name, const struct test* test, const double* times,
                         int rounds) {
    static const struct {
        const char* name;
        double fraction;
    } points[] = {{"min", 0},    {"p50", 0.5},     {"p90", 0.9},
                  {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}};
    printf("{\"test\": \"%s\", \"bytes\": %d, \"samples\": %d", name, test->bytes, rounds);
    if (test->round == stream)
        printf(", \"gb_per_s\": %.6g",
               (double)test->window * test->bytes / quantile(times, rounds, 0.5) / 1e9);
    else
        for (size_t i = 0; i < sizeof points / sizeof *points; i++)
            printf(", \"%s_us\": %.6g", points[i].name,
                   quantile(times, rounds, points[i].fraction) / 2 * 1e6);
    printf("}\n");
    (void)fflush(stdout);
}

static void measure(int rank, const char* name, long bytes, double seconds) {
    if (bytes < 0 || bytes > 1 << 30)
        stop("a size must be from 0 to 1 GiB");
    struct test test = {.rank = rank, .bytes = (int)bytes, .window = 1, .round = ping_pong};
    if (strcmp(name, "bandwidth") == 0) {
        test.round = stream;
        for (test.window = MOST_IN_FLIGHT; test.window > 2 && test.window * bytes > WINDOW_BYTES;)
            test.window /= 2;
    } else if (strcmp(name, "latency") != 0) {
        stop("a test must be latency or bandwidth");
    }
    test.outgoing = allocate((size_t)(test.window * bytes));
    test.incoming = allocate((size_t)(test.window * bytes));
    const int rounds = rounds_to_fill(&test, seconds);
    double* times = time_rounds(&test, rounds);
    if (rank == 0)
        print_result(name, &test, times, rounds);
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
    if (size != 2)
        stop("it needs two ranks, and the mpiexec of the MPI that it was built with");
    if (argc % 2 != 0)
        stop("usage: measure SECONDS {latency|bandwidth BYTES}...");
    if (rank == 0)
        print_library();
    for (int i = 2; i < argc; i += 2)
        measure(rank, argv[i], strtol(argv[i + 1], NULL, 10), strtod(argv[1], NULL));
    MPI_Finalize();
    return EXIT_SUCCESS;
}
