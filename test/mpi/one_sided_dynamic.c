/* The bounds of a dynamic window, which only the target knows. Rank 1 is the target. */
#include "one_sided_calls.h"

/* The target's memory is a row of equal parts. */
enum part { BEFORE, FIRST, ADJACENT, HOLE, LAST, AFTER, DETACHED, PARTS };
enum ending { FLUSH, FLUSH_LOCAL, WAIT, UNLOCK, FENCE, COMPLETE, ENDINGS };
enum { TARGET = 1, OUTSIDE = -1 };

static MPI_Win win;
static MPI_Group origin_group;
static MPI_Group target_group;
static int origin;
static int length; /* of a part, in longs */
static long* memory;
static MPI_Aint start;

static long* part_of(enum part part) {
    return memory + (size_t)part * (size_t)length;
}

static MPI_Aint address_of(enum part part, int index) {
    return start + ((MPI_Aint)part * length + index) * (MPI_Aint)sizeof(long);
}

static MPI_Group group_of(int member) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &group);
    MPI_Group_free(&all);
    return group;
}

static bool reports(enum ending ending, enum call call) {
    if (ending == WAIT)
        return call == RGET;
    return ending == FLUSH_LOCAL ? call == GET : !takes_request(call);
}

/* Each of these returns the class of the epoch's error. */
static int passive_epoch(enum ending ending, enum call call, struct access access) {
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win) == MPI_SUCCESS);
    int error = issue(call, access, win, &request);
    if (error == MPI_SUCCESS && ending == UNLOCK)
        return class_of(MPI_Win_unlock(TARGET, win));
    if (error == MPI_SUCCESS)
        error = class_of(ending == FLUSH  ? MPI_Win_flush(TARGET, win)
                         : ending == WAIT ? MPI_Wait(&request, MPI_STATUS_IGNORE)
                                          : MPI_Win_flush_local(TARGET, win));
    /* An error that was reported only locally may be reported again. */
    const int last = class_of(MPI_Win_unlock(TARGET, win));
    CHECK(last == MPI_SUCCESS || (last == error && (ending == WAIT || ending == FLUSH_LOCAL)));
    return error;
}

static int active_epoch(enum ending ending, enum call call, struct access access) {
    int error = MPI_SUCCESS;
    int last = MPI_SUCCESS;
    if (ending == FENCE)
        CHECK(MPI_Win_fence(MPI_MODE_NOPRECEDE, win) == MPI_SUCCESS);
    if (ending == COMPLETE && rank == TARGET)
        CHECK(MPI_Win_post(origin_group, 0, win) == MPI_SUCCESS);
    if (ending == COMPLETE && rank == origin)
        CHECK(MPI_Win_start(target_group, 0, win) == MPI_SUCCESS);
    if (rank == origin)
        error = issue(call, access, win, NULL);
    if (ending == FENCE)
        last = MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (ending == COMPLETE && rank == origin)
        last = MPI_Win_complete(win);
    if (ending == COMPLETE && rank == TARGET)
        CHECK(MPI_Win_wait(win) == MPI_SUCCESS);
    return error != MPI_SUCCESS ? error : class_of(last);
}

static void expect(int expected, enum ending ending, enum call call, struct access access) {
    int found = MPI_SUCCESS;
    if (ending >= FENCE)
        found = active_epoch(ending, call, access);
    else if (rank == origin)
        found = passive_epoch(ending, call, access);
    const bool right = found == (rank == origin ? expected : MPI_SUCCESS);
    if (!right)
        (void)fprintf(stderr, "call %d with ending %d, of %d items at byte %ld, gave class %d\n",
                      call, ending, access.count, (long)(access.at - start), found);
    CHECK(right);
    MPI_Barrier(WORLD);
}

/* Collective. Tries each call with each ending, and returns the value that was sent. */
static long each_way_gives(int expected, MPI_Aint at, int count, MPI_Datatype type) {
    static long value;
    const size_t most = (size_t)PARTS * (size_t)length;
    long* sent = longs(most, ++value);
    long* fetched = longs(most, 0);
    const struct access access = {sent, fetched, TARGET, at, count, type};
    for (enum call call = PUT; call < CALLS && can_make(call, access); call++) {
        for (enum ending ending = FLUSH; ending < ENDINGS; ending++)
            if (reports(ending, call))
                expect(expected, ending, call, access);
        for (size_t i = 0; i < most; i++)
            CHECK(fetched[i] != OUTSIDE);
    }
    CHECK(rank != origin || expected != MPI_SUCCESS || fetched[0] == value);
    CHECK(are_all(part_of(BEFORE), (size_t)length, OUTSIDE));
    CHECK(are_all(part_of(HOLE), (size_t)length, OUTSIDE));
    CHECK(are_all(part_of(AFTER), (size_t)length, OUTSIDE));
    free(sent);
    free(fetched);
    return value;
}

static void expect_part(enum part part, long value) {
    CHECK(rank != TARGET || are_all(part_of(part), (size_t)length, value));
    MPI_Barrier(WORLD);
}

static void attach(enum part part) {
    fill(part_of(part), (size_t)length, 0);
    CHECK(MPI_Win_attach(win, part_of(part), length * (MPI_Aint)sizeof(long)) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
}

static void miss_the_regions(void) {
    const int range = MPI_ERR_RMA_RANGE;
    MPI_Datatype into_hole = strided(2, length, 2 * length - 1, MPI_LONG);
    each_way_gives(range, address_of(HOLE, 0), 1, MPI_LONG);
    each_way_gives(range, 0, 1, MPI_LONG);
    each_way_gives(range, address_of(AFTER, 0) - 7, 1, MPI_LONG);
    each_way_gives(range, address_of(FIRST, -1), length, MPI_LONG);
    each_way_gives(range, address_of(LAST, 1), length, MPI_LONG);
    each_way_gives(range, address_of(ADJACENT, 0), 3 * length, MPI_LONG);
    each_way_gives(range, address_of(ADJACENT, 0), 1, into_hole);
    MPI_Type_free(&into_hole);
}

static void detach_after_use(void) {
    attach(DETACHED);
    expect_part(DETACHED, each_way_gives(MPI_SUCCESS, address_of(DETACHED, 0), length, MPI_LONG));
    CHECK(MPI_Win_detach(win, part_of(DETACHED)) == MPI_SUCCESS);
    fill(part_of(DETACHED), (size_t)length, OUTSIDE);
    MPI_Barrier(WORLD);
    each_way_gives(MPI_ERR_RMA_RANGE, address_of(DETACHED, 0), length, MPI_LONG);
    expect_part(DETACHED, OUTSIDE);
}

static void span_the_regions(void) {
    MPI_Datatype over_hole = strided(2, length, 2 * length, MPI_LONG);
    long value = each_way_gives(MPI_SUCCESS, address_of(FIRST, 0), 2 * length, MPI_LONG);
    expect_part(FIRST, value);
    expect_part(ADJACENT, value);
    value = each_way_gives(MPI_SUCCESS, address_of(ADJACENT, 0), 1, over_hole);
    expect_part(ADJACENT, value);
    expect_part(LAST, value);
    each_way_gives(MPI_SUCCESS, address_of(AFTER, -1), 1, MPI_LONG);
    MPI_Type_free(&over_hole);
}

static void try_bounds(int from, int part_length) {
    origin = from;
    length = part_length;
    origin_group = group_of(origin);
    target_group = group_of(TARGET);
    memory = longs((size_t)PARTS * (size_t)length, OUTSIDE);
    MPI_Get_address(memory, &start);
    MPI_Bcast(&start, 1, MPI_AINT, TARGET, WORLD);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    attach(LAST);
    attach(FIRST);
    attach(ADJACENT);
    miss_the_regions();
    detach_after_use();
    span_the_regions();
    CHECK(MPI_Win_free(&win) == MPI_SUCCESS);
    MPI_Group_free(&origin_group);
    MPI_Group_free(&target_group);
    free(memory);
}

static void small(void) {
    try_bounds(0, 4);
}

static void large(void) {
    try_bounds(0, 40000);
}

static void own_memory(void) {
    try_bounds(TARGET, 4);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"small", small}, {"large", large}, {"own-memory", own_memory}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
