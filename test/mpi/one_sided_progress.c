/* Rank 0 is served while it is outside MPI. The others begin only when it has left, and it comes
 * back only when they have finished. */
#include "away.h"
#include "one_sided.h"

enum { MOST = 200000 };

static void leave(void) {
    make_file("left");
    stay_away_until("finished");
}

/* Long i of the data is `value + i`. The gaps are zero. */
static long* spread(int count, int stride, long value) {
    long* values = longs((size_t)count * (size_t)stride, 0);
    for (long i = 0; i < count; i++)
        values[i * stride] = value + i;
    return values;
}

static void expect_spread(const long* found, int count, int stride, long value) {
    long* expected = spread(count, stride, value);
    CHECK(memcmp(found, expected, (size_t)count * (size_t)stride * sizeof *found) == 0);
    free(expected);
}

/* Leaves 12 + i in long i. */
static void move_data(const struct window* window, int count, int stride) {
    MPI_Win win = window->handle;
    const MPI_Aint at = long_at(window, 0, 0);
    MPI_Datatype derived = strided(count, 1, stride, MPI_LONG);
    MPI_Datatype type = stride == 1 ? MPI_LONG : derived;
    const int items = stride == 1 ? count : 1;
    long* data = spread(count, stride, 10);
    long* ones = longs((size_t)count, 1);
    long* got = longs((size_t)count * (size_t)stride, 0);
    MPI_Put(data, items, type, 0, at, items, type, win);
    MPI_Win_flush(0, win);
    MPI_Get(got, items, type, 0, at, items, type, win);
    MPI_Win_flush(0, win);
    expect_spread(got, count, stride, 10);
    MPI_Accumulate(ones, count, MPI_LONG, 0, at, items, type, MPI_SUM, win);
    MPI_Get_accumulate(ones, count, MPI_LONG, got, items, type, 0, at, items, type, MPI_SUM, win);
    MPI_Win_flush(0, win);
    expect_spread(got, count, stride, 11);
    MPI_Type_free(&derived);
    free(data);
    free(ones);
    free(got);
}

static void add_one_and_swap_back(const struct window* window, long first) {
    const MPI_Aint at = long_at(window, 0, 0);
    const long one = 1;
    const long next = first + 1;
    long old = 0;
    MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, at, MPI_SUM, window->handle);
    MPI_Win_flush(0, window->handle);
    CHECK(old == first);
    MPI_Compare_and_swap(&first, &next, &old, MPI_LONG, 0, at, window->handle);
    MPI_Win_flush(0, window->handle);
    CHECK(old == next);
}

static void epoch_without_target(enum flavour flavour, int count, int stride, bool lock_all) {
    struct window window = open_window(flavour, (size_t)count * (size_t)stride * sizeof(long));
    if (rank == 0) {
        leave();
        expect_spread(window.memory, count, stride, 12);
    } else {
        stay_away_until("left");
        lock_all ? MPI_Win_lock_all(0, window.handle)
                 : MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        move_data(&window, count, stride);
        add_one_and_swap_back(&window, 12);
        lock_all ? MPI_Win_unlock_all(window.handle) : MPI_Win_unlock(0, window.handle);
        make_file("finished");
    }
    close_window(&window);
}

static void operations_on(enum flavour flavour) {
    for (int stride = 1; stride <= 2; stride++) {
        epoch_without_target(flavour, 2, stride, stride == 1);
        epoch_without_target(flavour, 1000, stride, stride == 2);
        epoch_without_target(flavour, MOST, stride, false);
    }
}
ON_EACH_FLAVOUR(operations)

static void contended_lock_on(enum flavour flavour) {
    enum { TURNS = 50 };
    struct window window = open_window(flavour, sizeof(long));
    MPI_Comm origins = MPI_COMM_NULL;
    MPI_Comm_split(WORLD, rank == 0, 0, &origins);
    if (rank == 0) {
        leave();
        CHECK(*(long*)window.memory == (long)TURNS * (size - 1));
    } else {
        if (rank == 1)
            stay_away_until("left");
        MPI_Barrier(origins);
        for (int turn = 0; turn < TURNS; turn++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
            get_and_put_back(&window, 0, 1);
            MPI_Win_unlock(0, window.handle);
        }
        MPI_Barrier(origins);
        if (rank == 1)
            make_file("finished");
    }
    MPI_Comm_free(&origins);
    close_window(&window);
}
ON_EACH_FLAVOUR(contended_lock)

/* The target's last call gives up its own lock, for which rank 1 may already wait. */
static void released_lock_on(enum flavour flavour) {
    struct window window = open_window(flavour, sizeof(long));
    for (long round = 1; round <= 20; round++) {
        if (rank == 0) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
            signal_to(1);
            stay_away_until("asking");
            *(long*)window.memory *= 2;
            MPI_Win_unlock(0, window.handle);
            stay_away_until("finished");
            CHECK(*(long*)window.memory == (1L << round) - 1);
        } else {
            await_signal(0);
            make_file("asking");
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
            get_and_put_back(&window, 0, 1);
            MPI_Win_unlock(0, window.handle);
            make_file("finished");
        }
    }
    close_window(&window);
}
ON_EACH_FLAVOUR(released_lock)

/* The two requests are matched in the first round, in which both sides wait. */
static void partitions_of(int bytes) {
    enum { PARTS = 4 };
    const size_t total = (size_t)PARTS * (size_t)bytes;
    unsigned char* data = zeros(total);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Precv_init(data, PARTS, bytes, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Psend_init(data, PARTS, bytes, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        if (rank == 1) {
            if (round > 0)
                stay_away_until("left");
            for (size_t i = 0; i < total; i++)
                data[i] = pattern_at(i, round);
            MPI_Pready_range(0, PARTS - 1, request);
        } else if (round > 0) {
            make_file("left");
            while (!is_pattern(data, total, round))
                usleep(1000);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, total, round));
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
    free(data);
}

static void partitioned(void) {
    partitions_of(100);
    partitions_of(1 << 20);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"operations", operations},
                                             {"contended-lock", contended_lock},
                                             {"released-lock", released_lock},
                                             {"partitioned", partitioned}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
