/* Calls that the origin refuses at once, on three ranks. */
#include "one_sided_calls.h"

#include <stdint.h>

/* Rank 0 has the longest window, so that a check against one's own size shows. Rank 2 has none. */
enum { LONGEST = 1 << 16, LENGTH = 8, SENT_VALUE = 7, UNTOUCHED = -1 };

static struct window window;

static size_t own_length(void) {
    return rank == 0 ? LONGEST : rank == 1 ? LENGTH : 0;
}

static void open_unequal(enum flavour flavour) {
    window = open_window_with(flavour, own_length() * sizeof(long), rank == 1 ? sizeof(long) : 1,
                              MPI_INFO_NULL);
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
}

static void close_unchanged(void) {
    settle(&window);
    CHECK(are_all(window.memory, own_length(), 0));
    close_window(&window);
}

static void each_call_gives(int expected, int target, MPI_Aint at, int count, MPI_Datatype type) {
    static long sent[LONGEST];
    static long fetched[LONGEST];
    const struct access access = {sent, fetched, target, at, count, type};
    fill(sent, LONGEST, SENT_VALUE);
    sent[1] = 0; /* a swap would succeed */
    fill(fetched, LONGEST, UNTOUCHED);
    for (enum call call = PUT; call < CALLS && can_make(call, access); call++) {
        MPI_Request request = MPI_REQUEST_NULL;
        const int found = issue(call, access, window.handle, &request);
        if (found != expected)
            (void)fprintf(stderr, "call %d of %d items at %ld of rank %d gave class %d\n", call,
                          count, (long)at, target, found);
        CHECK(found == expected);
        if (expected == MPI_SUCCESS) {
            CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
            CHECK(MPI_Win_flush(target, window.handle) == MPI_SUCCESS);
        }
    }
    CHECK(expected == MPI_SUCCESS || are_all(fetched, LONGEST, UNTOUCHED));
}

/* Two longs, at these distances in longs from the displacement. */
static MPI_Datatype two_at(MPI_Aint first, MPI_Aint second) {
    const MPI_Aint offsets[] = {first * (MPI_Aint)sizeof(long), second * (MPI_Aint)sizeof(long)};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(2, 1, offsets, MPI_LONG, &type);
    return committed(type);
}

static MPI_Datatype long_with_extent(MPI_Aint bytes) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_resized(MPI_LONG, 0, bytes, &type);
    return committed(type);
}

static void with_type(int expected, MPI_Aint at, int count, MPI_Datatype type) {
    each_call_gives(expected, 1, at, count, type);
    MPI_Type_free(&type);
}

static void leave_the_window(void) {
    const int range = MPI_ERR_RMA_RANGE;
    each_call_gives(range, 1, LENGTH, 1, MPI_LONG);
    each_call_gives(range, 1, 1, LENGTH, MPI_LONG);
    each_call_gives(range, 1, 0, LONGEST, MPI_LONG);
    each_call_gives(range, 0, LONGEST * sizeof(long) - 7, 1, MPI_LONG);
    each_call_gives(range, 2, 0, 1, MPI_LONG);
    /* Times the unit, or plus the length, these wrap round. */
    each_call_gives(range, 1, (MPI_Aint)1 << 61, 1, MPI_LONG);
    each_call_gives(range, 1, INTPTR_MAX, 1, MPI_LONG);
    each_call_gives(range, 0, INTPTR_MAX - 3, 1, MPI_LONG);
    with_type(range, 0, 1, two_at(0, -1));
    with_type(range, 0, 1, two_at(0, LENGTH));
    with_type(range, 0, 1, two_at(0, (MPI_Aint)1 << 29));
    with_type(range, 0, 1, strided(LENGTH / 2 + 1, 1, 2, MPI_LONG));
    with_type(range, 1, 3, long_with_extent(-(MPI_Aint)sizeof(long)));
    with_type(range, 0, 5, long_with_extent((MPI_Aint)1 << 62));
}

/* The control: accesses that only just fit. */
static void stay_in_the_window(void) {
    each_call_gives(MPI_SUCCESS, 1, LENGTH - 1, 1, MPI_LONG);
    each_call_gives(MPI_SUCCESS, 1, 0, LENGTH, MPI_LONG);
    each_call_gives(MPI_SUCCESS, 0, (LONGEST - 1) * sizeof(long), 1, MPI_LONG);
    each_call_gives(MPI_SUCCESS, 2, 0, 0, MPI_LONG);
    with_type(MPI_SUCCESS, 1, 1, two_at(LENGTH - 2, -1));
    with_type(MPI_SUCCESS, LENGTH + 1, 1, two_at(-2, -LENGTH - 1));
    with_type(MPI_SUCCESS, 2, 3, long_with_extent(-(MPI_Aint)sizeof(long)));
    with_type(MPI_SUCCESS, LENGTH - 1, 1, long_with_extent(1000));
}

static void range_on(enum flavour flavour) {
    if (flavour == DYNAMIC)
        return;
    open_unequal(flavour);
    MPI_Win_lock_all(0, window.handle);
    leave_the_window();
    CHECK(MPI_Win_unlock_all(window.handle) == MPI_SUCCESS);
    settle(&window);
    CHECK(are_all(window.memory, own_length(), 0));
    for (int origin = 0; origin < size; origin++) {
        MPI_Barrier(WORLD);
        if (rank != origin)
            continue;
        MPI_Win_lock_all(0, window.handle);
        stay_in_the_window();
        CHECK(MPI_Win_unlock_all(window.handle) == MPI_SUCCESS);
    }
    settle(&window);
    CHECK(rank == 2 || ((long*)window.memory)[own_length() - 1] == SENT_VALUE);
    close_window(&window);
}
ON_EACH_FLAVOUR(range)

static void sizes_on(enum flavour flavour) {
    open_unequal(flavour);
    MPI_Win win = window.handle;
    const MPI_Aint at = long_at(&window, 1, 0);
    MPI_Datatype two = strided(2, 1, 2, MPI_LONG);
    long data[3] = {1, 1, 1};
    MPI_Win_lock_all(0, win);
    CHECK(class_of(MPI_Put(data, 2, MPI_LONG, 1, at, 1, MPI_LONG, win)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Put(data, 3, MPI_LONG, 1, at, 1, two, win)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Put(data, 1, two, 1, at, 1, MPI_LONG, win)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Get(data, 1, MPI_LONG, 1, at, 2, MPI_LONG, win)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Get(data, 1, MPI_LONG, 1, at, 1, two, win)) == MPI_ERR_TYPE);
    CHECK(class_of(MPI_Get(data, 1, two, 1, at, 3, MPI_LONG, win)) == MPI_ERR_TYPE);
    CHECK(MPI_Win_unlock_all(win) == MPI_SUCCESS);
    CHECK(are_all(data, 3, 1));
    MPI_Type_free(&two);
    close_unchanged();
}
ON_EACH_FLAVOUR(sizes)

static void operations_on(enum flavour flavour) {
    open_unequal(flavour);
    MPI_Win win = window.handle;
    const MPI_Aint at = long_at(&window, 1, 0);
    MPI_Datatype two = strided(2, 1, 2, MPI_DOUBLE);
    const double data[2] = {1, 1};
    double old = 0;
    MPI_Win_lock_all(0, win);
    const int errors[] = {
        MPI_Accumulate(data, 1, MPI_DOUBLE, 1, at, 1, MPI_DOUBLE, MPI_BAND, win),
        MPI_Accumulate(data, 2, MPI_DOUBLE, 1, at, 1, two, MPI_BOR, win),
        MPI_Accumulate(data, 1, MPI_DOUBLE, 1, at, 1, MPI_DOUBLE, MPI_MAXLOC, win),
        MPI_Get_accumulate(data, 1, MPI_DOUBLE, &old, 1, MPI_DOUBLE, 1, at, 1, MPI_DOUBLE, MPI_BXOR,
                           win),
        MPI_Fetch_and_op(data, &old, MPI_DOUBLE, 1, at, MPI_BAND, win),
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        CHECK(class_of(errors[i]) == MPI_ERR_OP);
    CHECK(MPI_Win_unlock_all(win) == MPI_SUCCESS);
    MPI_Type_free(&two);
    close_unchanged();
}
ON_EACH_FLAVOUR(operations)

static void expect_no_epoch(void) {
    MPI_Win win = window.handle;
    each_call_gives(MPI_ERR_RMA_SYNC, 1, long_at(&window, 1, 0), 1, MPI_LONG);
    const int errors[] = {MPI_Win_flush(1, win),  MPI_Win_flush_local(1, win),
                          MPI_Win_flush_all(win), MPI_Win_flush_local_all(win),
                          MPI_Win_unlock(1, win), MPI_Win_unlock_all(win),
                          MPI_Win_complete(win),  MPI_Win_wait(win)};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        CHECK(class_of(errors[i]) == MPI_ERR_RMA_SYNC);
}

static void epochs_on(enum flavour flavour) {
    open_unequal(flavour);
    MPI_Win win = window.handle;
    expect_no_epoch();
    /* An epoch with another target does not count. */
    CHECK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win) == MPI_SUCCESS);
    each_call_gives(MPI_ERR_RMA_SYNC, 1, long_at(&window, 1, 0), 1, MPI_LONG);
    CHECK(class_of(MPI_Win_unlock(1, win)) == MPI_ERR_RMA_SYNC);
    CHECK(MPI_Win_unlock(0, win) == MPI_SUCCESS);
    expect_no_epoch();
    MPI_Barrier(WORLD);
    CHECK(MPI_Win_fence(0, win) == MPI_SUCCESS);
    CHECK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win) == MPI_SUCCESS);
    expect_no_epoch();
    close_unchanged();
}
ON_EACH_FLAVOUR(epochs)

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"range", range}, {"sizes", sizes}, {"operations", operations}, {"epochs", epochs}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
