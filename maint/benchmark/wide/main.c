/* mpiexec -n 2 wide SECONDS {TEST SIZE}...
 * Rank 0 prints the median time of each test's step. The tests of threads need a run of their own.
 */
#include "wide.h"

enum { LEAST_BATCHES = 5, MOST_STEPS = 1 << 16 };

/* Long enough to hide the barrier at its end, which keeps a sender from running ahead. */
static const double batch_seconds = 300e-6;

static const struct test* find_test(const char* name) {
    const struct test* const tables[] = {message_tests, collective_tests, object_tests, NULL};
    for (size_t table = 0; tables[table] != NULL; table++)
        for (const struct test* test = tables[table]; test->name != NULL; test++)
            if (strcmp(test->name, name) == 0)
                return test;
    stop("there is no such test");
}

static double time_batch(const struct test* test, struct state* state, int steps) {
    const double start = MPI_Wtime();
    for (int i = 0; i < steps; i++)
        test->step(state);
    MPI_Barrier(WORLD);
    return MPI_Wtime() - start;
}

static void time_test(const struct request* request, const struct test* test, struct state* state) {
    int steps = 1;
    double took = time_batch(test, state, 2);
    for (; steps < MOST_STEPS; steps *= 2) {
        took = time_batch(test, state, steps);
        MPI_Bcast(&took, 1, MPI_DOUBLE, 0, WORLD);
        if (took > batch_seconds)
            break;
    }
    const int batches = rounds_in(request->seconds, took, LEAST_BATCHES);
    double* times = allocate((size_t)batches * sizeof *times);
    for (int i = 0; i < batches; i++)
        times[i] = time_batch(test, state, steps);
    sort(times, batches);
    if (request->rank == 0) {
        begin_result(request, "bytes", batches);
        add_figure("p50_us", quantile(times, batches, 0.5) / steps * 1e6);
        end_result();
    }
    free(times);
}

static void clean_up(struct state* state) {
    for (int i = 0; i < 2; i++)
        if (state->requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&state->requests[i]);
    if (state->file != MPI_FILE_NULL)
        MPI_File_close(&state->file);
    if (state->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&state->type);
    if (state->comm != MPI_COMM_NULL)
        MPI_Comm_free(&state->comm);
    free(state->outgoing);
    free(state->incoming);
}

static void run(const struct request* request) {
    const struct test* test = find_test(request->name);
    const size_t room = (size_t)BURST * (size_t)request->size;
    struct state state = {.rank = request->rank,
                          .other = 1 - request->rank,
                          .bytes = request->size,
                          .doubles = request->size / 8,
                          .outgoing = allocate(room),
                          .incoming = allocate(room),
                          .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL},
                          .type = MPI_DATATYPE_NULL,
                          .comm = MPI_COMM_NULL,
                          .file = MPI_FILE_NULL};
    /* Untouched pages would all be the same page of zeros. As doubles, these bytes are near 1. */
    memset(state.outgoing, 0x3f, room);
    if (test->prepare != NULL)
        test->prepare(&state);
    time_test(request, test, &state);
    clean_up(&state);
}

/* So that the first test does not pay for connecting, and for the links' first use of memory. */
static void warm_up(int rank) {
    enum { SIZE = 16 << 20 };
    void* data = allocate(SIZE);
    MPI_Sendrecv_replace(data, SIZE, MPI_BYTE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    free(data);
}

int main(int argc, char** argv) {
    const bool threads = argc > 2 && strncmp(argv[2], "threads", strlen("threads")) == 0;
    int level = 0;
    int rank = 0;
    int size = 0;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size != 2 || argc % 2 != 0)
        stop("usage: mpiexec -n 2 wide SECONDS {TEST SIZE}...");
    warm_up(rank);
    for (int i = 2; i < argc; i += 2)
        run(&(struct request){argv[i], rank, (int)strtol(argv[i + 1], NULL, 10),
                              strtod(argv[1], NULL)});
    return MPI_Finalize();
}
