/* One-sided calls from the first rank of each pair, on a window from MPI_Win_allocate. The target
 * waits inside MPI, except in busy-get. */
#include "measure.h"

#include <stdint.h>
#include <time.h>

enum { TRIAL_SAMPLES = 3, LEAST_SAMPLES = 10, LONG_BURST = 256, BLOCK = 64, STRIDE = 2 * BLOCK };
enum operation { NOTHING, PUT, GET, ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP };
enum synchronization { FLUSH, LOCK, LOCK_BUSY_TARGET, FENCE, POST_AND_START };

/* On a mapped window, a step can take less time than reading the clock. */
static const double shortest_sample = 5e-6;
static const double shortest_step = 1e-8; /* a coarse clock gives 0 */
static const double computation = 0.02;
/* For the target to leave MPI. */
static const double head_start = 0.001;

/* A step is `operations` calls, each on a place of its own, and their synchronization. */
struct kind {
    const char* name;
    enum operation operation;
    enum synchronization synchronization;
    int operations;
    bool strided;
};

static const struct kind kinds[] = {
    {"put", PUT, FLUSH, 1, false},
    {"get", GET, FLUSH, 1, false},
    {"accumulate", ACCUMULATE, FLUSH, 1, false},
    {"fetch-and-op", FETCH_AND_OP, FLUSH, 1, false},
    {"compare-and-swap", COMPARE_AND_SWAP, FLUSH, 1, false},
    {"burst-put", PUT, FLUSH, LONG_BURST, false},
    {"burst-get", GET, FLUSH, LONG_BURST, false},
    {"burst-accumulate", ACCUMULATE, FLUSH, LONG_BURST, false},
    {"strided-put", PUT, FLUSH, 1, true},
    {"strided-get", GET, FLUSH, 1, true},
    {"lock-get", GET, LOCK, 1, false},
    {"busy-get", GET, LOCK_BUSY_TARGET, 1, false},
    {"fence", NOTHING, FENCE, 0, false},
    {"fence-put", PUT, FENCE, 1, false},
    {"pscw-put", PUT, POST_AND_START, 1, false},
};

struct test {
    struct kind kind;
    int rank;
    int other;
    bool origin;
    size_t bytes; /* of one operation */
    size_t extent;
    int count;
    MPI_Datatype type;
    MPI_Group partner;
    MPI_Win window;
    void* exposed;
    void* local;
    int64_t steps_done;
};

static bool is_counter(const struct test* test) {
    return test->kind.operation == FETCH_AND_OP || test->kind.operation == COMPARE_AND_SWAP;
}

/* The operands of atomics are in `local`, since they must outlive the call. */
static void operate(const struct test* test) {
    const enum operation operation = test->origin ? test->kind.operation : NOTHING;
    int64_t* words = test->local;
    for (int i = 0; i < test->kind.operations; i++) {
        const MPI_Aint place = (MPI_Aint)test->bytes * i;
        void* data = (char*)test->local + place;
        if (operation == PUT) {
            MPI_Put(data, test->count, test->type, test->other, place, test->count, test->type,
                    test->window);
        } else if (operation == GET) {
            MPI_Get(data, test->count, test->type, test->other, place, test->count, test->type,
                    test->window);
        } else if (operation == ACCUMULATE) {
            MPI_Accumulate(data, test->count, test->type, test->other, place, test->count,
                           test->type, MPI_SUM, test->window);
        } else if (operation == FETCH_AND_OP) {
            words[1] = 1;
            MPI_Fetch_and_op(&words[1], words, MPI_INT64_T, test->other, 0, MPI_SUM, test->window);
        } else if (operation == COMPARE_AND_SWAP) {
            words[1] = test->steps_done + 1;
            MPI_Compare_and_swap(&words[1], &test->steps_done, words, MPI_INT64_T, test->other, 0,
                                 test->window);
        }
    }
}

static void step(struct test* test) {
    const enum synchronization synchronization = test->kind.synchronization;
    if (synchronization == FENCE) {
        operate(test);
        MPI_Win_fence(0, test->window);
    } else if (synchronization == POST_AND_START && test->origin) {
        MPI_Win_start(test->partner, 0, test->window);
        operate(test);
        MPI_Win_complete(test->window);
    } else if (synchronization == POST_AND_START) {
        MPI_Win_post(test->partner, 0, test->window);
        MPI_Win_wait(test->window);
    } else if (synchronization == FLUSH && test->origin) {
        operate(test);
        MPI_Win_flush(test->other, test->window);
        if (is_counter(test) && *(int64_t*)test->local != test->steps_done)
            stop("an atomic operation fetched the wrong value");
    } else if (test->origin) {
        MPI_Win_lock(MPI_LOCK_SHARED, test->other, 0, test->window);
        operate(test);
        MPI_Win_unlock(test->other, test->window);
    }
    test->steps_done++;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Keeps the core busy, and makes no MPI call. */
static void compute_for(double seconds) {
    for (const double until = now() + seconds; now() < until;) {
    }
}

static double time_steps(struct test* test, int steps) {
    if (test->kind.synchronization == LOCK_BUSY_TARGET) {
        MPI_Barrier(WORLD);
        compute_for(test->origin ? head_start : computation);
    }
    const double start = MPI_Wtime();
    for (int i = 0; i < steps; i++)
        step(test);
    return (MPI_Wtime() - start) / steps;
}

static bool is_destination(const struct test* test) {
    return test->origin == (test->kind.operation == GET);
}

/* Whole numbers, so that their sums are exact. */
static double addend_at(size_t index) {
    return (double)(1 + index % 251);
}

static void reset(const struct test* test, void* data) {
    memset(data, 0, test->extent);
    if (is_destination(test))
        return;
    if (test->kind.operation != ACCUMULATE)
        fill(data, test->extent, 0);
    else
        for (size_t i = 0; i < test->extent / sizeof(double); i++)
            ((double*)data)[i] = addend_at(i);
}

static void check_strided(const unsigned char* data, size_t extent) {
    static const unsigned char gap[STRIDE - BLOCK];
    for (size_t at = 0; at < extent; at += STRIDE) {
        check(data + at, BLOCK, (int)at);
        if (memcmp(data + at + BLOCK, gap, sizeof gap) != 0)
            stop("a strided operation wrote between its blocks");
    }
}

static void verify(const struct test* test, void* data) {
    if (!is_destination(test))
        return;
    if (is_counter(test)) {
        if (*(const int64_t*)data != test->steps_done)
            stop("atomic operations left the wrong count");
    } else if (test->kind.operation == ACCUMULATE) {
        for (size_t i = 0; i < test->extent / sizeof(double); i++)
            if (((const double*)data)[i] != addend_at(i) * (double)test->steps_done)
                stop("accumulates left the wrong sum");
    } else if (test->kind.strided) {
        check_strided(data, test->extent);
    } else {
        check(data, test->extent, 0);
    }
}

/* Calls `use` on this rank's side of the transfer, in an epoch of its own. */
static void with_own_data(const struct test* test, void (*use)(const struct test*, void*)) {
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, test->rank, 0, test->window);
    use(test, test->origin ? test->local : test->exposed);
    MPI_Win_unlock(test->rank, test->window);
    MPI_Barrier(WORLD);
}

/* The time of a step in each sample, sorted. What the steps did is checked afterwards. */
static double* take_samples(struct test* test, int samples, int steps) {
    const bool flushes = test->kind.synchronization == FLUSH && test->origin;
    const bool fences = test->kind.synchronization == FENCE;
    double* times = allocate((size_t)samples * sizeof *times);
    test->steps_done = 0;
    with_own_data(test, reset);
    if (flushes)
        MPI_Win_lock(MPI_LOCK_SHARED, test->other, 0, test->window);
    if (fences)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, test->window);
    for (int i = 0; i < samples; i++)
        times[i] = time_steps(test, steps);
    if (fences)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, test->window);
    if (flushes)
        MPI_Win_unlock(test->other, test->window);
    with_own_data(test, verify);
    sort(times, samples);
    return times;
}

static double median_step(struct test* test, int samples) {
    double* times = take_samples(test, samples, 1);
    const double median = quantile(times, samples, 0.5);
    free(times);
    return median > shortest_step ? median : shortest_step;
}

static void time_test(const struct request* request, struct test* test) {
    double each = computation;
    if (test->kind.synchronization != LOCK_BUSY_TARGET) {
        /* The second trial also warms up. */
        each = median_step(test, TRIAL_SAMPLES);
        each = median_step(test, rounds_in(request->seconds / 10, each + shortest_sample, 1));
    }
    const int steps = rounds_in(shortest_sample, each, 1);
    const int samples = rounds_in(request->seconds, each * steps, LEAST_SAMPLES);
    double* times = take_samples(test, samples, steps);
    if (request->rank == 0) {
        begin_result(request, "bytes", samples);
        add_distribution(times, samples, 1);
        end_result();
    }
    free(times);
}

static void describe_data(struct test* test) {
    size_t unit = 1;
    test->extent = test->bytes * (size_t)test->kind.operations;
    test->type = MPI_BYTE;
    if (test->kind.operation == ACCUMULATE) {
        unit = sizeof(double);
        test->type = MPI_DOUBLE;
    }
    test->count = (int)(test->bytes / unit);
    if (test->kind.strided) {
        unit = BLOCK;
        test->count = 1;
        test->extent = test->bytes / BLOCK * STRIDE;
        MPI_Type_vector((int)(test->bytes / BLOCK), BLOCK / sizeof(double), STRIDE / sizeof(double),
                        MPI_DOUBLE, &test->type);
        MPI_Type_commit(&test->type);
    }
    if (test->bytes % unit != 0 || (is_counter(test) && test->bytes != sizeof(int64_t)))
        stop("the size must be 8 for an atomic operation, a multiple of 8 for an accumulate, and a "
             "multiple of 64 for a strided operation");
}

static void run(const struct request* request, const struct kind* kind) {
    struct test test = {.kind = *kind,
                        .rank = request->rank,
                        .other = request->rank ^ 1,
                        .origin = request->rank % 2 == 0,
                        .bytes = (size_t)request->size};
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 1, &test.other, &test.partner);
    MPI_Group_free(&everyone);
    describe_data(&test);
    /* Room for an atomic's operand, and whole cache lines, which the ranks then do not share. */
    const size_t room = (test.extent / STRIDE + 1) * STRIDE;
    test.local = allocate(room);
    MPI_Win_allocate((MPI_Aint)room, 1, MPI_INFO_NULL, WORLD, &test.exposed, &test.window);
    time_test(request, &test);
    MPI_Win_free(&test.window);
    MPI_Group_free(&test.partner);
    if (kind->strided)
        MPI_Type_free(&test.type);
    free(test.local);
}

bool measure_one_sided(const struct request* request) {
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(request->name, kinds[i].name) == 0) {
            run(request, &kinds[i]);
            return true;
        }
    return false;
}
