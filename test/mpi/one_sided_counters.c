/* What one-sided calls seal, and what they leave in clear. Rank 0 is the origin. */
#include "counters.h"
#include "one_sided_calls.h"

#include <limits.h>
#include <stdint.h>

enum { RECORDS_SEALED, RECORDS_OPENED, BYTES_SEALED, BYTES_OPENED, BYTES_UNSEALED, COUNTERS };
enum { TRIES = 10, LENGTH = 1 << 15, BYTES = LENGTH * sizeof(long) };

struct counts {
    unsigned long long of[COUNTERS];
};

static struct counter counters[COUNTERS];
static struct window window;
static long data[2][LENGTH];

static void open_counters(void) {
    static const char* const names[] = {"secure_records_sealed", "secure_records_opened",
                                        "secure_bytes_sealed", "secure_bytes_opened",
                                        "secure_bytes_unsealed"};
    for (int i = 0; i < COUNTERS; i++)
        counters[i] = open_counter(names[i], MPI_T_PVAR_CLASS_COUNTER);
}

/* Each counter's least growth over several tries, since a stray record may add to any one. At
 * the target it includes one record each way, for the signals. */
static struct counts least_for(void (*work)(int target, int way), int target, int way) {
    struct counts least;
    memset(&least, UCHAR_MAX, sizeof least);
    for (int try = 0; try < TRIES && (rank == 0 || rank == target); try++) {
        struct counts before;
        if (rank != target)
            await_signal(target);
        for (int i = 0; i < COUNTERS; i++)
            before.of[i] = value_of(counters[i]);
        if (rank == 0) {
            work(target, way);
        } else {
            signal_to(0);
            await_signal(0);
        }
        for (int i = 0; i < COUNTERS; i++) {
            const unsigned long long growth = value_of(counters[i]) - before.of[i];
            least.of[i] = growth < least.of[i] ? growth : least.of[i];
        }
        if (rank != target)
            signal_to(target);
    }
    return least;
}

static void put_256(int target, int flush_each) {
    for (int i = 0; i < 256; i++) {
        MPI_Put(&data[0][i], 1, MPI_LONG, target, long_at(&window, target, 2 * i), 1, MPI_LONG,
                window.handle);
        if (flush_each || i == 255)
            MPI_Win_flush(target, window.handle);
    }
}

static void burst(void) {
    open_counters();
    for (enum flavour flavour = CREATED; flavour < SHARED; flavour++) {
        window = open_window(flavour, BYTES);
        MPI_Win_lock_all(0, window.handle);
        CHECK(least_for(put_256, 1, false).of[RECORDS_SEALED] < (rank == 0 ? 16 : 5));
        CHECK(least_for(put_256, 1, true).of[RECORDS_SEALED] >= 256); /* the control */
        MPI_Win_unlock_all(window.handle);
        close_window(&window);
    }
}

static void lock_and_get(int target, int lock) {
    MPI_Win_lock(lock, target, 0, window.handle);
    MPI_Get(data[0], 4096, MPI_BYTE, target, window.starts[target], 4096, MPI_BYTE, window.handle);
    MPI_Win_unlock(target, window.handle);
}

static void round_trip(void) {
    open_counters();
    for (enum flavour flavour = CREATED; flavour < SHARED; flavour++) {
        window = open_window(flavour, BYTES);
        for (int i = 0; i < 2; i++) {
            const struct counts least =
                least_for(lock_and_get, 1, i == 0 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE);
            CHECK(rank != 0 || (least.of[RECORDS_SEALED] == 1 && least.of[RECORDS_OPENED] == 1));
        }
        close_window(&window);
    }
}

static void move_all(int target, int call) {
    const struct access access = {data[0], data[1], target, window.starts[target],
                                  LENGTH,  MPI_LONG};
    CHECK(issue(call, access, window.handle, NULL) == MPI_SUCCESS);
    MPI_Win_flush(target, window.handle);
}

enum route { SEALED, IN_CLEAR, TO_SELF };

static void expect_route(enum route route, int target) {
    MPI_Win_lock_all(0, window.handle);
    MPI_Barrier(WORLD);
    for (enum call call = PUT; call <= GET_ACCUMULATE; call++) {
        const struct counts least = least_for(move_all, target, call);
        const unsigned long long clear = least.of[BYTES_UNSEALED];
        if (rank != 0)
            continue;
        if (route == SEALED) {
            CHECK(call == GET || least.of[BYTES_SEALED] >= BYTES);
            CHECK(call == PUT || call == ACCUMULATE || least.of[BYTES_OPENED] >= BYTES);
        } else {
            CHECK(least.of[BYTES_SEALED] == 0 && least.of[BYTES_OPENED] == 0);
        }
        if (route == IN_CLEAR) /* the data of a get_accumulate goes both ways */
            CHECK(clear == BYTES || (call == GET_ACCUMULATE && clear == 2ULL * BYTES));
        else
            CHECK(clear == 0);
    }
    MPI_Win_unlock_all(window.handle);
    MPI_Barrier(WORLD);
}

static bool is_in_shared_mapping(const void* memory) {
    char line[4096];
    char sharing = '?';
    FILE* maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    while (fgets(line, sizeof line, maps) != NULL) { /* such as 1000-2000 rw-s */
        char* rest = NULL;
        const uintptr_t first = strtoull(line, &rest, 16);
        const uintptr_t end = strtoull(rest + 1, &rest, 16);
        if (first <= (uintptr_t)memory && (uintptr_t)memory < end)
            sharing = rest[4];
    }
    (void)fclose(maps);
    CHECK(sharing == 's' || sharing == 'p');
    return sharing == 's';
}

static MPI_Aint queried_size(int other) {
    MPI_Aint bytes = -1;
    int unit = 0;
    void* memory = NULL;
    MPI_Win_shared_query(window.handle, other, &bytes, &unit, &memory);
    return bytes;
}

/* With SCOPE=all. */
static void private_window(void) {
    open_counters();
    window = open_window(ALLOCATED, BYTES);
    CHECK(!is_in_shared_mapping(window.memory));
    expect_route(SEALED, 1);
    close_window(&window);
    CHECK(value_of(counters[BYTES_UNSEALED]) == 0);
}

static void shared_window(void) {
    open_counters();
    window = open_window(SHARED, BYTES);
    CHECK(is_in_shared_mapping(window.memory) && queried_size(1 - rank) == BYTES);
    expect_route(IN_CLEAR, 1);
    expect_route(TO_SELF, 0);
    close_window(&window);
}

/* With SCOPE=network. Rank 1 is on rank 0's host, and any others are not. */
static void mapped_window(void) {
    open_counters();
    window = open_window(ALLOCATED, BYTES);
    CHECK(is_in_shared_mapping(window.memory));
    expect_route(IN_CLEAR, 1);
    expect_route(TO_SELF, 0);
    for (int target = 2; target < size; target++)
        expect_route(SEALED, target);
    close_window(&window);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"burst", burst},
                                             {"round-trip", round_trip},
                                             {"private", private_window},
                                             {"shared", shared_window},
                                             {"mapped", mapped_window}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
