/* How long a message takes while something else wants its link, or its core. */
#include "measure.h"

#include <pthread.h>
#include <stdatomic.h>

enum { LONG_MESSAGE = 256 << 20, ROUNDS = 3, TAG_LONG = 1, TAG_SHORT, TAG_ARRIVED };

static const double head_start = 0.02;

struct overtaking {
    const char* call;
    int other;
    int bytes;
    unsigned char* data;
    unsigned char* long_data;
    MPI_Win window;
};

/* The time from the call until the sender knows that its data has arrived. */
static double overtake(const struct overtaking* test) {
    MPI_Request ahead = MPI_REQUEST_NULL;
    MPI_Isend(test->long_data, LONG_MESSAGE, MPI_BYTE, test->other, TAG_LONG, WORLD, &ahead);
    for (const double until = MPI_Wtime() + head_start; MPI_Wtime() < until;) {
        int done = 0;
        MPI_Request_get_status(ahead, &done, MPI_STATUS_IGNORE);
    }
    const double start = MPI_Wtime();
    if (strcmp(test->call, "put") == 0) {
        MPI_Put(test->data, test->bytes, MPI_BYTE, test->other, 0, test->bytes, MPI_BYTE,
                test->window);
        MPI_Win_flush(test->other, test->window);
    } else {
        (strcmp(test->call, "ssend") == 0 ? MPI_Ssend : MPI_Send)(test->data, test->bytes, MPI_BYTE,
                                                                  test->other, TAG_SHORT, WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, test->other, TAG_ARRIVED, WORLD, MPI_STATUS_IGNORE);
    }
    const double time = MPI_Wtime() - start;
    MPI_Wait(&ahead, MPI_STATUS_IGNORE);
    return time;
}

static void receive_both(const struct overtaking* test) {
    MPI_Request ahead = MPI_REQUEST_NULL;
    MPI_Irecv(test->long_data, LONG_MESSAGE, MPI_BYTE, test->other, TAG_LONG, WORLD, &ahead);
    if (strcmp(test->call, "put") != 0) {
        MPI_Recv(test->data, test->bytes, MPI_BYTE, test->other, TAG_SHORT, WORLD,
                 MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_BYTE, test->other, TAG_ARRIVED, WORLD);
    }
    MPI_Wait(&ahead, MPI_STATUS_IGNORE);
}

static void behind_long_message(const struct request* request, const char* call) {
    const size_t bytes = (size_t)request->size;
    const bool first = request->rank % 2 == 0;
    struct overtaking test = {
        call,        request->rank ^ 1, request->size, allocate(bytes), allocate(LONG_MESSAGE),
        MPI_WIN_NULL};
    fill(test.data, bytes, first ? 0 : 1);
    fill(test.long_data, LONG_MESSAGE, first ? 0 : 1);
    MPI_Win_create(test.data, request->size, 1, MPI_INFO_NULL, WORLD, &test.window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, test.window);
    double times[ROUNDS] = {0};
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Barrier(WORLD);
        if (first)
            times[i] = overtake(&test);
        else
            receive_both(&test);
    }
    MPI_Win_unlock_all(test.window);
    MPI_Win_free(&test.window);
    check(test.data, bytes, 0);
    check(test.long_data, LONG_MESSAGE, 0);
    if (request->rank == 0) {
        sort(times, ROUNDS);
        begin_result(request, "bytes", ROUNDS);
        add_distribution(times, ROUNDS, 1);
        end_result();
    }
    free(test.data);
    free(test.long_data);
}

static void* compute(void* going_on) {
    while (atomic_load_explicit((atomic_bool*)going_on, memory_order_relaxed)) {
    }
    return NULL;
}

/* The mean, since the median would hide the time slices that are lost. The tag says whether
 * another round trip follows. */
static void beside_computation(const struct request* request) {
    const int other = request->rank ^ 1;
    const bool first = request->rank % 2 == 0;
    unsigned char* data = allocate((size_t)request->size);
    fill(data, (size_t)request->size, first ? 0 : 1);
    atomic_bool going_on = true;
    pthread_t thread;
    if (pthread_create(&thread, NULL, compute, &going_on) != 0)
        stop("cannot start a thread");
    MPI_Barrier(WORLD);
    const double start = MPI_Wtime();
    int trips = 0;
    for (MPI_Status status = {.MPI_TAG = 1}; status.MPI_TAG != 0; trips++) {
        if (first)
            MPI_Send(data, request->size, MPI_BYTE, other, MPI_Wtime() - start < request->seconds,
                     WORLD);
        MPI_Recv(data, request->size, MPI_BYTE, other, MPI_ANY_TAG, WORLD, &status);
        if (!first)
            MPI_Send(data, request->size, MPI_BYTE, other, status.MPI_TAG, WORLD);
    }
    const double time = MPI_Wtime() - start;
    atomic_store(&going_on, false);
    pthread_join(thread, NULL);
    check(data, (size_t)request->size, 0);
    if (request->rank == 0) {
        begin_result(request, "bytes", trips);
        add_figure("mean_us", time / trips / 2 * 1e6);
        end_result();
    }
    free(data);
}

bool measure_interference(const struct request* request) {
    const char* name = request->name;
    if (strcmp(name, "busy-latency") == 0)
        beside_computation(request);
    else if (strcmp(name, "behind-send") == 0 || strcmp(name, "behind-ssend") == 0 ||
             strcmp(name, "behind-put") == 0)
        behind_long_message(request, strchr(name, '-') + 1);
    else
        return false;
    return true;
}
