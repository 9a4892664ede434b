/* How much of a transfer goes on while a program is away from MPI. Away means asleep, which
 * leaves the core to any progress thread. */
#include "measure.h"

enum { WARM_ROUNDS = 8, LEAST_ROUNDS = 10, FACES = 6, SWEEPS = 8 };

static const double long_absence = 0.01;

struct transfer {
    int other;
    bool sending;
    int bytes;
    int messages;
    unsigned char* data;
};

/* Starts the transfer, stays away, and waits. Gives the time spent in MPI. */
static double one_round(const struct transfer* transfer, double absence) {
    MPI_Request requests[BURST];
    MPI_Status statuses[BURST];
    MPI_Sendrecv(NULL, 0, MPI_BYTE, transfer->other, 1, NULL, 0, MPI_BYTE, transfer->other, 1,
                 WORLD, MPI_STATUS_IGNORE);
    double inside = -MPI_Wtime();
    for (int i = 0; i < transfer->messages; i++) {
        unsigned char* data = transfer->data + (size_t)i * (size_t)transfer->bytes;
        if (transfer->sending)
            MPI_Isend(data, transfer->bytes, MPI_BYTE, transfer->other, 0, WORLD, &requests[i]);
        else
            MPI_Irecv(data, transfer->bytes, MPI_BYTE, transfer->other, 0, WORLD, &requests[i]);
    }
    inside += MPI_Wtime();
    stay_away(absence);
    inside -= MPI_Wtime();
    MPI_Waitall(transfer->messages, requests, statuses);
    return inside + MPI_Wtime();
}

/* Sorted. Only the side that `leaves` is away. */
static double* time_transfers(const struct transfer* transfer, bool leaves, double absence,
                              int rounds) {
    double* times = allocate((size_t)rounds * sizeof *times);
    const size_t total = (size_t)transfer->messages * (size_t)transfer->bytes;
    fill(transfer->data, total, transfer->sending ? rounds : rounds + 1);
    for (int i = -WARM_ROUNDS; i < rounds; i++)
        times[i < 0 ? 0 : i] = one_round(transfer, leaves ? absence : 0);
    check(transfer->data, total, rounds);
    sort(times, rounds);
    return times;
}

static double median_time(const struct transfer* transfer, bool leaves, double absence,
                          int rounds) {
    double* times = time_transfers(transfer, leaves, absence, rounds);
    const double median = quantile(times, rounds, 0.5);
    free(times);
    return median;
}

/* How long the first rank waits for its data while the sender is away for 10 ms. */
static void delivery(const struct request* request, const struct transfer* transfer) {
    const int rounds = rounds_in(request->seconds, long_absence, LEAST_ROUNDS);
    double* times = time_transfers(transfer, transfer->sending, long_absence, rounds);
    if (request->rank == 0) {
        begin_result(request, "bytes", rounds);
        add_distribution(times, rounds, 1);
        end_result();
    }
    free(times);
}

/* The share of the first rank's time in MPI that goes if it is away for long enough. */
static void overlap(const struct request* request, const struct transfer* transfer) {
    const double trial = median_time(transfer, false, 0, LEAST_ROUNDS);
    const int rounds = rounds_in(request->seconds, 4 * trial + 300e-6, LEAST_ROUNDS);
    const double waiting = median_time(transfer, false, 0, rounds);
    const double leaving =
        median_time(transfer, request->rank % 2 == 0, 2 * waiting + 200e-6, rounds);
    if (request->rank != 0)
        return;
    begin_result(request, "bytes", rounds);
    add_figure("p50_us", leaving * 1e6);
    add_figure("overlap_percent", leaving < waiting ? 100 * (1 - leaving / waiting) : 0);
    end_result();
}

static void compute(double* field, size_t count) {
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (size_t i = 1; i + 1 < count; i++)
            field[i] = (field[i - 1] + field[i] + field[i + 1]) / 3 + 1;
}

/* Even faces go to the lower neighbour of their dimension, and odd ones to the upper. */
static double halo_step(MPI_Comm grid, int bytes, unsigned char* faces, double* field) {
    MPI_Request requests[2 * FACES];
    MPI_Status statuses[2 * FACES];
    const double start = MPI_Wtime();
    for (int turn = 0; turn < 2 * FACES; turn++) {
        const int face = turn % FACES;
        int from = 0;
        int to = 0;
        MPI_Cart_shift(grid, face / 2, face % 2 == 0 ? -1 : 1, &from, &to);
        unsigned char* data = faces + (size_t)turn * (size_t)bytes;
        if (turn < FACES)
            MPI_Irecv(data, bytes, MPI_BYTE, from, face, grid, &requests[turn]);
        else
            MPI_Isend(data, bytes, MPI_BYTE, to, face, grid, &requests[turn]);
    }
    compute(field, (size_t)bytes / sizeof *field);
    MPI_Waitall(2 * FACES, requests, statuses);
    return MPI_Wtime() - start;
}

/* One step of an exchange on a 3-D grid of all ranks, with computation between its halves. */
static void halo(const struct request* request) {
    const size_t bytes = (size_t)request->size;
    int ranks = 0;
    int shape[3] = {0};
    const int periodic[3] = {0};
    MPI_Comm grid = MPI_COMM_NULL;
    MPI_Comm_size(WORLD, &ranks);
    MPI_Dims_create(ranks, 3, shape);
    MPI_Cart_create(WORLD, 3, shape, periodic, 0, &grid);
    unsigned char* faces = allocate(bytes * 2 * FACES);
    double* field = allocate(bytes);
    for (int face = 0; face < FACES; face++)
        fill(faces + (size_t)(FACES + face) * bytes, bytes, face);

    double trial = 0;
    for (int i = 0; i < WARM_ROUNDS; i++)
        trial += halo_step(grid, request->size, faces, field) / WARM_ROUNDS;
    const int rounds = rounds_in(request->seconds, trial, LEAST_ROUNDS);
    double total = 0;
    for (int i = 0; i < rounds; i++)
        total += halo_step(grid, request->size, faces, field);
    if (request->rank == 0) {
        check(faces, bytes, 0);
        begin_result(request, "bytes", rounds);
        add_figure("mean_us", total / rounds * 1e6);
        end_result();
    }
    MPI_Comm_free(&grid);
    free(faces);
    free(field);
}

bool measure_overlap(const struct request* request) {
    if (strcmp(request->name, "halo") == 0) {
        halo(request);
        return true;
    }
    const int messages = strcmp(request->name, "burst-delivery") == 0 ? BURST : 1;
    const bool is_delivery = messages == BURST || strcmp(request->name, "delivery") == 0;
    const bool first_sends = strcmp(request->name, "send-overlap") == 0;
    if (!is_delivery && !first_sends && strcmp(request->name, "receive-overlap") != 0)
        return false;
    const struct transfer transfer = {.other = request->rank ^ 1,
                                      .sending = (request->rank % 2 == 0) == first_sends,
                                      .bytes = request->size,
                                      .messages = messages,
                                      .data = allocate((size_t)messages * (size_t)request->size)};
    (is_delivery ? delivery : overlap)(request, &transfer);
    free(transfer.data);
    return true;
}
