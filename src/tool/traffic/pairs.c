/* The hosts meet in rounds, as in a tournament. Only the transfers are timed, not the checks. */
#include "traffic.h"

#include <math.h>

enum {
    SMALL = 4096,
    SMALL_WINDOW = 64,
    LARGE_WINDOW = 2,
    LARGE = LONGEST / 2 / LARGE_WINDOW,
    PASSES = 3 /* a pair's best counts, so that a passing disturbance does not make it slow */
};
enum tag { MORE, LAST, SIGNAL };

static const double shortest_meeting = 0.06; /* seconds */

struct turn {
    int from;
    int to;
    double seconds;
    char* data;
};

struct speed {
    double latency;
    double rate;
    double bandwidth;
};

static double microseconds_since(double start) {
    return (MPI_Wtime() - start) * 1e6;
}

static double ping_pong(const struct turn* turn, struct histogram* latencies) {
    struct histogram times = {0};
    const double end = MPI_Wtime() + turn->seconds;
    MPI_Status status = {.MPI_TAG = MORE};
    for (struct label label = {turn->to, turn->from, 0}; status.MPI_TAG == MORE; label.number++) {
        if (rank == turn->to) {
            MPI_Recv(turn->data, SMALL, MPI_BYTE, turn->from, MPI_ANY_TAG, WORLD, &status);
            MPI_Send(turn->data, SMALL, MPI_BYTE, turn->from, status.MPI_TAG, WORLD);
            continue;
        }
        fill(turn->data, SMALL, label);
        const double start = MPI_Wtime();
        MPI_Send(turn->data, SMALL, MPI_BYTE, turn->to,
                 start > end && label.number > 4 ? LAST : MORE, WORLD);
        MPI_Recv(turn->data + SMALL, SMALL, MPI_BYTE, turn->to, MPI_ANY_TAG, WORLD, &status);
        const double time = microseconds_since(start) / 2;
        check(turn->data + SMALL, SMALL, label, "MPI_Recv");
        if (label.number > 0) { /* the first may have to connect */
            add_time(&times, time);
            add_time(latencies, time);
        }
    }
    return quantile(&times, 0.5);
}

static void receive_windows(const struct turn* turn, int size, int window) {
    MPI_Request requests[SMALL_WINDOW];
    MPI_Status statuses[SMALL_WINDOW] = {{.MPI_TAG = MORE}};
    for (struct label label = {turn->from, turn->to, 0}; statuses[0].MPI_TAG == MORE;
         label.number++) {
        for (int at = 0; at < window; at++)
            MPI_Irecv(turn->data + (size_t)at * (size_t)size, size, MPI_BYTE, turn->from,
                      MPI_ANY_TAG, WORLD, &requests[at]);
        MPI_Send(NULL, 0, MPI_BYTE, turn->from, SIGNAL, WORLD);
        MPI_Waitall(window, requests, statuses);
        MPI_Send(NULL, 0, MPI_BYTE, turn->from, SIGNAL, WORLD);
        check(turn->data, (size_t)window * (size_t)size, label, "MPI_Irecv");
    }
}

/* Gives the sender the messages in a microsecond. */
static double stream(const struct turn* turn, int size, int window) {
    if (rank == turn->to) {
        receive_windows(turn, size, window);
        return 0;
    }
    MPI_Request requests[SMALL_WINDOW];
    MPI_Status statuses[SMALL_WINDOW];
    struct histogram times = {0};
    const double end = MPI_Wtime() + turn->seconds;
    int tag = MORE;
    for (struct label label = {turn->from, turn->to, 0}; tag == MORE; label.number++) {
        fill(turn->data, (size_t)window * (size_t)size, label);
        MPI_Recv(NULL, 0, MPI_BYTE, turn->to, SIGNAL, WORLD, MPI_STATUS_IGNORE);
        const double start = MPI_Wtime();
        tag = start > end && label.number > 0 ? LAST : MORE;
        for (int at = 0; at < window; at++)
            MPI_Isend(turn->data + (size_t)at * (size_t)size, size, MPI_BYTE, turn->to, tag, WORLD,
                      &requests[at]);
        MPI_Waitall(window, requests, statuses);
        MPI_Recv(NULL, 0, MPI_BYTE, turn->to, SIGNAL, WORLD, MPI_STATUS_IGNORE);
        add_time(&times, microseconds_since(start));
    }
    return window / quantile(&times, 0.5);
}

static void take_turn(const struct turn* turn, struct speed* best, struct histogram* latencies) {
    const double latency = ping_pong(turn, latencies);
    const double rate = stream(turn, SMALL, SMALL_WINDOW);
    const double bandwidth = stream(turn, LARGE, LARGE_WINDOW) * LARGE / 1000;
    if (rank == turn->from)
        *best = (struct speed){best->rate == 0 ? latency : fmin(best->latency, latency),
                               fmax(best->rate, rate), fmax(best->bandwidth, bandwidth)};
}

/* An odd number of rounds lets everyone meet everyone. With an odd number of ranks, one rests. */
static int rounds_for_all(void) {
    return ranks % 2 == 0 ? ranks - 1 : ranks;
}

static int partner_of(int one, int round) {
    const int last = rounds_for_all();
    if (one == last)
        return round;
    return one == round ? last : (2 * round + last - one) % last;
}

static void print_speeds(struct speed* speeds, int rounds) {
    const int size = rounds * (int)sizeof *speeds;
    if (rank != 0) {
        MPI_Ssend(speeds, size, MPI_BYTE, 0, SIGNAL, WORLD);
        return;
    }
    for (int from = 0; from < ranks; from++) {
        if (from != 0)
            MPI_Recv(speeds, size, MPI_BYTE, from, SIGNAL, WORLD, MPI_STATUS_IGNORE);
        for (int round = 0; round < rounds; round++)
            if (partner_of(from, round) < ranks)
                printf("{\"from\": %d, \"to\": %d, \"p50_us\": %.4g, \"million_per_s\": %.4g, "
                       "\"gb_per_s\": %.4g}\n",
                       from, partner_of(from, round), speeds[round].latency, speeds[round].rate,
                       speeds[round].bandwidth);
    }
}

void measure_all_pairs(double seconds, struct histogram* latencies) {
    const int rounds = (int)fmin(rounds_for_all(), ceil(seconds / PASSES / shortest_meeting));
    const double each = seconds / PASSES / rounds / 6; /* three tests, in two directions */
    struct speed* speeds = allocate((size_t)rounds * sizeof *speeds);
    char* data = allocate(LONGEST);
    for (int round = 0; round < PASSES * rounds; round++) {
        const int other = partner_of(rank, round % rounds);
        const int low = rank < other ? rank : other;
        const int high = rank + other - low;
        if (other < ranks) {
            take_turn(&(struct turn){low, high, each, data}, &speeds[round % rounds], latencies);
            take_turn(&(struct turn){high, low, each, data}, &speeds[round % rounds], latencies);
        }
        MPI_Barrier(WORLD);
    }
    print_speeds(speeds, rounds);
    free(speeds);
    free(data);
}
