/* Neither the origin, rank 0, nor the target keeps a copy of much data. */
#include "one_sided.h"

enum { LENGTH = (128 << 20) / sizeof(long), MOST_GROWTH_MIB = 32 };

static long peak_mib(void) {
    char text[8192] = "";
    FILE* file = fopen("/proc/self/status", "r");
    CHECK(file != NULL);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    const char* field = strstr(text, "VmHWM:");
    CHECK(field != NULL);
    return strtol(field + strlen("VmHWM:"), NULL, 10) >> 10;
}

static long peak_before;

static bool is_bounded(void) {
    return peak_mib() - peak_before <= MOST_GROWTH_MIB;
}

/* The control. */
static void expect_growth_to_be_seen(void) {
    const size_t count = ((size_t)MOST_GROWTH_MIB << 21) / sizeof(long);
    volatile long* copy = zeros(count * sizeof *copy);
    for (size_t i = 0; i < count; i += 512)
        copy[i] = 1;
    CHECK(!is_bounded());
    free((void*)copy);
}

/* Only the target has memory in it. */
static struct window open_touched(size_t count) {
    const struct window window = open_window(CREATED, rank == 1 ? count * sizeof(long) : 0);
    fill(window.memory, rank == 1 ? count : 0, 1);
    peak_before = peak_mib();
    MPI_Win_fence(0, window.handle);
    return window;
}

static void end_epoch(const struct window* window) {
    MPI_Win_fence(0, window->handle);
    CHECK(is_bounded());
}

static void accumulates(void) {
    const size_t own = rank == 0 ? LENGTH : 0;
    long* sent = longs(own, 2);
    long* fetched = longs(own, -1);
    struct window window = open_touched(LENGTH);
    if (rank == 0)
        MPI_Accumulate(sent, LENGTH, MPI_LONG, 1, 0, LENGTH, MPI_LONG, MPI_SUM, window.handle);
    end_epoch(&window);
    if (rank == 0)
        MPI_Get_accumulate(sent, LENGTH, MPI_LONG, fetched, LENGTH, MPI_LONG, 1, 0, LENGTH,
                           MPI_LONG, MPI_SUM, window.handle);
    end_epoch(&window);
    CHECK(rank == 0 ? are_all(fetched, LENGTH, 3) : are_all(window.memory, LENGTH, 5));
    expect_growth_to_be_seen();
    close_window(&window);
    free(sent);
    free(fetched);
}

/* So many blocks that a list of them would show too. */
static void strides(void) {
    enum { BLOCK = 4, STRIDE = 5, SPAN = LENGTH / BLOCK * STRIDE };
    MPI_Datatype type = strided(LENGTH / BLOCK, BLOCK, STRIDE, MPI_LONG);
    long* data = longs(rank == 0 ? SPAN : 0, 2);
    struct window window = open_touched(SPAN);
    if (rank == 0)
        MPI_Put(data, 1, type, 1, 0, 1, type, window.handle);
    end_epoch(&window);
    if (rank == 0) {
        fill(data, SPAN, 1);
        MPI_Get(data, 1, type, 1, 0, 1, type, window.handle);
    }
    end_epoch(&window);
    const long* result = rank == 0 ? data : window.memory;
    for (size_t i = 0; i < SPAN; i++)
        CHECK(result[i] == (i % STRIDE < BLOCK ? 2 : 1));
    MPI_Type_free(&type);
    close_window(&window);
    free(data);
}

/* Their data alone is twice the bound. */
static void many_small(void) {
    enum { CALLS = 1 << 20, EACH = 8, TOTAL = CALLS * EACH };
    long* data = longs(rank == 0 ? TOTAL : 0, 2);
    struct window window = open_touched(TOTAL);
    for (MPI_Aint i = 0; rank == 0 && i < TOTAL; i += EACH)
        MPI_Put(data + i, EACH, MPI_LONG, 1, i * (MPI_Aint)sizeof(long), EACH, MPI_LONG,
                window.handle);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle);
    CHECK(is_bounded());
    if (rank == 0) {
        fill(data, TOTAL, 0);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.handle);
        for (MPI_Aint i = 0; i < TOTAL; i += EACH)
            MPI_Get(data + i, EACH, MPI_LONG, 1, i * (MPI_Aint)sizeof(long), EACH, MPI_LONG,
                    window.handle);
        MPI_Win_unlock(1, window.handle);
    }
    MPI_Barrier(WORLD);
    CHECK(is_bounded() && are_all(rank == 0 ? data : window.memory, TOTAL, 2));
    close_window(&window);
    free(data);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"accumulates", accumulates}, {"strides", strides}, {"many-small", many_small}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
