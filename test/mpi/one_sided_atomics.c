/* The order and the atomicity of accumulates. Rank 0 is the target, and also an origin. */
#include "one_sided.h"

#include <complex.h>

/* One of a row of accumulates, with what it must fetch. */
struct update {
    long* sent;
    long* fetched;
    long* expected;
    int count;
};

enum { UPDATES = 60, LONGEST = 60000, SPAN = 3 * LONGEST + 2 };

/* The periods have no common factor, so each size meets each operation and each stride. */
static struct update issue_update(const struct window* window, int number, long* model) {
    static const int counts[] = {LONGEST, 1, 9000, 3, 500};
    const int count = counts[number % 5];
    const int stride = 1 + number % 3;
    const int first = number % 7 == 0;
    const bool replaces = number % 2 == 0;
    const bool fetches = number % 4 == 3 || number % 11 == 0;
    const struct update update = {longs((size_t)count, 1000L * rank + number),
                                  longs((size_t)count, 0), longs((size_t)count, 0), count};
    for (long i = 0; i < count; i++) {
        long* value = &model[first + i * stride];
        update.expected[i] = fetches ? *value : 0;
        *value = update.sent[i] + (replaces ? 0 : *value);
    }
    MPI_Datatype derived = strided(count, 1, stride, MPI_LONG);
    MPI_Datatype type = stride == 1 ? MPI_LONG : derived;
    MPI_Op op = replaces ? MPI_REPLACE : MPI_SUM;
    const int items = stride == 1 ? count : 1;
    const MPI_Aint at = long_at(window, 0, rank * SPAN + first);
    if (!fetches)
        MPI_Accumulate(update.sent, count, MPI_LONG, 0, at, items, type, op, window->handle);
    else if (count == 1)
        MPI_Fetch_and_op(update.sent, update.fetched, MPI_LONG, 0, at, op, window->handle);
    else
        MPI_Get_accumulate(update.sent, count, MPI_LONG, update.fetched, count, MPI_LONG, 0, at,
                           items, type, op, window->handle);
    MPI_Type_free(&derived);
    return update;
}

/* Each rank has a part of the window to itself, and does not flush. */
static void order_on(enum flavour flavour) {
    struct window window = open_window(flavour, rank == 0 ? (size_t)size * SPAN * sizeof(long) : 8);
    struct update updates[UPDATES];
    long* model = longs(SPAN, 0);
    long* last = longs(SPAN, 0);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle);
    for (int i = 0; i < UPDATES; i++)
        updates[i] = issue_update(&window, i, model);
    MPI_Get_accumulate(NULL, 0, MPI_LONG, last, SPAN, MPI_LONG, 0, long_at(&window, 0, rank * SPAN),
                       SPAN, MPI_LONG, MPI_NO_OP, window.handle);
    MPI_Win_unlock(0, window.handle);
    CHECK(memcmp(last, model, SPAN * sizeof *last) == 0);
    for (struct update* each = updates; each < updates + UPDATES; each++) {
        CHECK(memcmp(each->fetched, each->expected, (size_t)each->count * sizeof(long)) == 0);
        free(each->sent);
        free(each->fetched);
        free(each->expected);
    }
    free(model);
    free(last);
    close_window(&window);
}
ON_EACH_FLAVOUR(order)

enum { ITEMS = 20000, FEW = 8, ROUNDS = 8, SMALL_CALLS = 20 };

/* With a window, makes one rank's calls. Without, applies them to `sums`. */
static void add_ones(const struct window* window, MPI_Aint at, MPI_Datatype type, const void* ones,
                     void* sums) {
    for (int round = 0; round < ROUNDS; round++) {
        for (int call = 0; call <= SMALL_CALLS; call++) {
            const int count = call == 0 ? ITEMS : call % 2 == 0 ? FEW : 1;
            double complex old = 0;
            if (window == NULL) {
                MPI_Reduce_local(ones, sums, count, type, MPI_SUM);
            } else if (count > 1) {
                MPI_Accumulate(ones, count, type, 0, at, count, type, MPI_SUM, window->handle);
            } else {
                MPI_Fetch_and_op(ones, &old, type, 0, at, MPI_SUM, window->handle);
                MPI_Win_flush_local(0, window->handle);
            }
        }
    }
}

static void sum_at(enum flavour flavour, size_t offset, MPI_Datatype type, const void* one,
                   size_t width) {
    const size_t bytes = ITEMS * width;
    struct window window = open_window(flavour, offset + bytes);
    char* ones = zeros(bytes);
    char* sums = zeros(bytes);
    for (size_t i = 0; i < ITEMS; i++)
        memcpy(ones + i * width, one, width);
    MPI_Win_lock_all(0, window.handle);
    MPI_Barrier(WORLD);
    add_ones(&window, window.starts[0] + (MPI_Aint)offset, type, ones, NULL);
    MPI_Win_unlock_all(window.handle);
    settle(&window);
    for (int origin = 0; rank == 0 && origin < size; origin++)
        add_ones(NULL, 0, type, ones, sums);
    CHECK(memcmp((char*)window.memory + offset, sums, bytes) == 0);
    free(ones);
    free(sums);
    close_window(&window);
}

/* A processor has an instruction for the first, and none for the others. */
static void sum_each_type_at(enum flavour flavour, size_t offset) {
    sum_at(flavour, offset, MPI_LONG, &(long){0x101010101}, sizeof(long));
    sum_at(flavour, offset, MPI_DOUBLE, &(double){1}, sizeof(double));
    sum_at(flavour, offset, MPI_C_DOUBLE_COMPLEX, (double[]){1, 2}, sizeof(double complex));
}

static void count_by_swapping(enum flavour flavour, size_t offset) {
    enum { TURNS = 30 };
    struct window window = open_window(flavour, offset + sizeof(long));
    long guess = 0;
    long found = 0;
    MPI_Win_lock_all(0, window.handle);
    for (int turns = 0; turns < TURNS; guess = found) {
        const long next = guess + 1;
        MPI_Compare_and_swap(&next, &guess, &found, MPI_LONG, 0,
                             window.starts[0] + (MPI_Aint)offset, window.handle);
        MPI_Win_flush(0, window.handle);
        turns += found == guess;
    }
    MPI_Win_unlock_all(window.handle);
    settle(&window);
    memcpy(&found, (char*)window.memory + offset, sizeof found);
    CHECK(rank != 0 || found == (long)TURNS * size);
    close_window(&window);
}

static void sums_on(enum flavour flavour) {
    sum_each_type_at(flavour, 0);
    count_by_swapping(flavour, 0);
}
ON_EACH_FLAVOUR(sums)

/* Some items then lie across two cache lines, or two pages. */
static void misaligned_on(enum flavour flavour) {
    sum_each_type_at(flavour, 61);
    count_by_swapping(flavour, 61);
}
ON_EACH_FLAVOUR(misaligned)

/* Ranks tie for some items, and then the lowest index wins. */
static int bid_of(int bidder, int item) {
    return 1 + (bidder + item) % 3;
}

static int winner_of(int item) {
    int winner = 0;
    for (int bidder = 1; bidder < size; bidder++)
        winner = bid_of(bidder, item) > bid_of(winner, item) ? bidder : winner;
    return winner;
}

/* One pair has its padding at the end, and the other in the middle. */
#define DEFINE_MAXLOC(name, value_type, datatype)                                                  \
    static void name(enum flavour flavour, int count) {                                            \
        struct pair {                                                                              \
            value_type value;                                                                      \
            int index;                                                                             \
        };                                                                                         \
        const size_t bytes = (size_t)count * sizeof(struct pair);                                  \
        struct window window = open_window(flavour, bytes);                                        \
        struct pair* bids = (struct pair*)pattern(bytes, 1);                                       \
        struct pair* best = zeros(bytes);                                                          \
        for (int i = 0; i < count; i++) {                                                          \
            bids[i].value = (value_type)bid_of(rank, i);                                           \
            bids[i].index = rank;                                                                  \
            best[i].value = (value_type)bid_of(winner_of(i), i);                                   \
            best[i].index = winner_of(i);                                                          \
        }                                                                                          \
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle);                                        \
        MPI_Accumulate(bids, count, datatype, 0, window.starts[0], count, datatype, MPI_MAXLOC,    \
                       window.handle);                                                             \
        MPI_Win_unlock(0, window.handle);                                                          \
        settle(&window);                                                                           \
        CHECK(rank != 0 || memcmp(window.memory, (void*)best, bytes) == 0);                        \
        free(bids);                                                                                \
        free(best);                                                                                \
        close_window(&window);                                                                     \
    }
DEFINE_MAXLOC(maxloc_of_doubles, double, MPI_DOUBLE_INT)
DEFINE_MAXLOC(maxloc_of_shorts, short, MPI_SHORT_INT)

static void maxloc_on(enum flavour flavour) {
    static const int counts[] = {1, 5, 100000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        maxloc_of_doubles(flavour, counts[i]);
        maxloc_of_shorts(flavour, counts[i]);
    }
}
ON_EACH_FLAVOUR(maxloc)

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"order", order}, {"sums", sums}, {"misaligned", misaligned}, {"maxloc", maxloc}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
