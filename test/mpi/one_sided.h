/* For the tests of one-sided calls: a window of any flavour, addressed in the same way. */
#pragma once

#include "check.h"

enum flavour { CREATED, ALLOCATED, DYNAMIC, SHARED };
enum { MOST_RANKS = 8 };

struct window {
    MPI_Win handle;
    enum flavour flavour;
    void* memory;
    MPI_Aint starts[MOST_RANKS];
};

/* The memory is zero. The unit does not apply to a dynamic window. */
static inline struct window open_window_with(enum flavour flavour, size_t bytes, int unit,
                                             MPI_Info info) {
    struct window window = {.flavour = flavour};
    const MPI_Aint length = (MPI_Aint)bytes;
    MPI_Aint start = 0;
    CHECK(size <= MOST_RANKS);
    if (flavour == CREATED || flavour == DYNAMIC)
        window.memory = zeros(bytes);
    if (flavour == CREATED) {
        MPI_Win_create(window.memory, length, unit, info, WORLD, &window.handle);
    } else if (flavour == ALLOCATED) {
        MPI_Win_allocate(length, unit, info, WORLD, &window.memory, &window.handle);
    } else if (flavour == SHARED) {
        MPI_Win_allocate_shared(length, unit, info, WORLD, &window.memory, &window.handle);
    } else {
        MPI_Win_create_dynamic(info, WORLD, &window.handle);
        MPI_Win_attach(window.handle, window.memory, length);
        MPI_Get_address(window.memory, &start);
    }
    if (bytes > 0)
        memset(window.memory, 0, bytes);
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, WORLD);
    return window;
}

static inline struct window open_window(enum flavour flavour, size_t bytes) {
    return open_window_with(flavour, bytes, 1, MPI_INFO_NULL);
}

static inline void close_window(struct window* window) {
    CHECK(MPI_Win_free(&window->handle) == MPI_SUCCESS);
    if (window->flavour == CREATED || window->flavour == DYNAMIC)
        free(window->memory);
}

/* The displacement of one of the target's longs. */
static inline MPI_Aint long_at(const struct window* window, int target, int index) {
    return window->starts[target] + index * (MPI_Aint)sizeof(long);
}

/* Collective. Then each rank may read what the finished epochs have left in its memory. */
static inline void settle(const struct window* window) {
    MPI_Barrier(WORLD);
    CHECK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window->handle) == MPI_SUCCESS);
    CHECK(MPI_Win_unlock(rank, window->handle) == MPI_SUCCESS);
    MPI_Barrier(WORLD);
}

static inline bool is_one_host(void) {
    MPI_Comm host = MPI_COMM_NULL;
    int ranks = 0;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &ranks);
    MPI_Comm_free(&host);
    return ranks == size;
}

static inline void with_each_flavour(void (*test)(enum flavour)) {
    static const char* const names[] = {"created", "allocated", "dynamic", "shared"};
    const enum flavour last = is_one_host() ? SHARED : DYNAMIC;
    for (enum flavour flavour = CREATED; flavour <= last; flavour++) {
        if (rank == 0) /* the last line names the one that fails */
            (void)fprintf(stderr, "%s window\n", names[flavour]);
        test(flavour);
    }
}

/* Defines the case NAME, which runs NAME_on with each flavour. */
#define ON_EACH_FLAVOUR(name)                                                                      \
    static void name(void) {                                                                       \
        with_each_flavour(name##_on);                                                              \
    }

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static inline MPI_Datatype strided(int blocks, int length, int stride, MPI_Datatype element) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(blocks, length, stride, element, &type);
    return committed(type);
}

static inline void fill(long* values, size_t count, long value) {
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

static inline long* longs(size_t count, long value) {
    long* values = zeros(count * sizeof *values);
    fill(values, count, value);
    return values;
}

static inline bool are_all(const long* values, size_t count, long value) {
    for (size_t i = 0; i < count; i++)
        if (values[i] != value)
            return false;
    return true;
}

/* Adds to the target's first long in two steps, so that only a lock keeps the sum right. */
static inline void get_and_put_back(const struct window* window, int target, long added) {
    const MPI_Aint at = long_at(window, target, 0);
    long value = 0;
    MPI_Get(&value, 1, MPI_LONG, target, at, 1, MPI_LONG, window->handle);
    MPI_Win_flush(target, window->handle);
    value += added;
    MPI_Put(&value, 1, MPI_LONG, target, at, 1, MPI_LONG, window->handle);
    MPI_Win_flush_local(target, window->handle);
}

static inline void signal_to(int other) {
    MPI_Send(NULL, 0, MPI_BYTE, other, 0, WORLD);
}

static inline void await_signal(int other) {
    MPI_Recv(NULL, 0, MPI_BYTE, other, 0, WORLD, MPI_STATUS_IGNORE);
}
