/* The time for each message when many receives, or many messages, wait at the first rank of a
 * pair. Each message has a tag of its own. Every other receive takes any source. */
#include "measure.h"

enum { LEAST_ROUNDS = 3, SIGNAL = 0, FIRST_TAG = 1 };

struct queue {
    int other;
    bool receiving;
    bool unexpected;
    int depth;
    int* order; /* in which the waiting entries are matched */
    int* values;
    MPI_Request* requests;
    MPI_Status* statuses;
};

static bool arrange(int* order, int depth, const char* how) {
    const bool reversed = strcmp(how, "reversed") == 0;
    const bool shuffled = strcmp(how, "shuffled") == 0;
    unsigned long long state = 1;
    for (int i = 0; i < depth; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const int place = shuffled ? (int)((state >> 33) % (unsigned)(i + 1)) : i;
        order[i] = order[place];
        order[place] = reversed ? depth - 1 - i : i;
    }
    return reversed || shuffled || strcmp(how, "in-order") == 0;
}

static void signal_to(int rank) {
    MPI_Send(NULL, 0, MPI_BYTE, rank, SIGNAL, WORLD);
}

static void await_signal(int rank) {
    MPI_Recv(NULL, 0, MPI_BYTE, rank, SIGNAL, WORLD, MPI_STATUS_IGNORE);
}

static void send_round(const struct queue* queue) {
    await_signal(queue->other);
    for (int i = 0; i < queue->depth; i++) {
        const int entry = queue->unexpected ? i : queue->order[i];
        queue->values[entry] = entry;
        MPI_Isend(&queue->values[entry], 1, MPI_INT, queue->other, FIRST_TAG + entry, WORLD,
                  &queue->requests[i]);
    }
    signal_to(queue->other);
    MPI_Waitall(queue->depth, queue->requests, queue->statuses);
}

/* Both building the queue and draining it are timed. */
static double receive_round(const struct queue* queue) {
    memset(queue->values, -1, (size_t)queue->depth * sizeof *queue->values);
    const double start = MPI_Wtime();
    if (queue->unexpected) {
        signal_to(queue->other);
        await_signal(queue->other);
    }
    for (int i = 0; i < queue->depth; i++) {
        const int entry = queue->unexpected ? queue->order[i] : i;
        MPI_Irecv(&queue->values[entry], 1, MPI_INT, entry % 2 == 0 ? queue->other : MPI_ANY_SOURCE,
                  FIRST_TAG + entry, WORLD, &queue->requests[i]);
    }
    if (!queue->unexpected)
        signal_to(queue->other);
    MPI_Waitall(queue->depth, queue->requests, queue->statuses);
    const double time = MPI_Wtime() - start;
    if (!queue->unexpected)
        await_signal(queue->other);
    for (int entry = 0; entry < queue->depth; entry++)
        if (queue->values[entry] != entry)
            stop("a message matched the wrong receive");
    return time;
}

static double queue_round(const struct queue* queue) {
    if (queue->receiving)
        return receive_round(queue);
    send_round(queue);
    return 0;
}

static void time_queue(const struct request* request, const struct queue* queue) {
    queue_round(queue);
    const int rounds = rounds_in(request->seconds, queue_round(queue), LEAST_ROUNDS);
    double* times = allocate((size_t)rounds * sizeof *times);
    for (int i = 0; i < rounds; i++)
        times[i] = queue_round(queue);
    sort(times, rounds);
    if (request->rank == 0) {
        begin_result(request, "depth", rounds);
        add_figure("ns_per_message", quantile(times, rounds, 0.5) / queue->depth * 1e9);
        end_result();
    }
    free(times);
}

/* The names are {posted|unexpected}-{in-order|reversed|shuffled}. */
bool measure_matching(const struct request* request) {
    const bool unexpected = strncmp(request->name, "unexpected-", strlen("unexpected-")) == 0;
    if (!unexpected && strncmp(request->name, "posted-", strlen("posted-")) != 0)
        return false;
    if (request->size == 0)
        stop("a depth must be at least 1");
    const size_t depth = (size_t)request->size;
    const struct queue queue = {.other = request->rank ^ 1,
                                .receiving = request->rank % 2 == 0,
                                .unexpected = unexpected,
                                .depth = request->size,
                                .order = allocate(depth * sizeof(int)),
                                .values = allocate(depth * sizeof(int)),
                                .requests = allocate(depth * sizeof(MPI_Request)),
                                .statuses = allocate(depth * sizeof(MPI_Status))};
    const bool known = arrange(queue.order, queue.depth, strchr(request->name, '-') + 1);
    if (known)
        time_queue(request, &queue);
    free(queue.order);
    free(queue.values);
    free(queue.requests);
    free(queue.statuses);
    return known;
}
