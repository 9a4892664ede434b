/* Locks exclude, and waiting for one holds up nothing else. */
#include "one_sided.h"

#include <pthread.h>

enum { TURNS = 40, LARGE = 1 << 18 };

static long first_of(const struct window* window) {
    return *(volatile long*)window->memory;
}

/* The count is odd only while a writer holds the lock. Rank 0 writes its own memory directly. */
static void exclusion_on(enum flavour flavour) {
    struct window window = open_window(flavour, sizeof(long));
    for (int turn = 0; turn < TURNS; turn++) {
        long seen = 1;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        for (int half = 0; half < 2; half++) {
            if (rank == 0)
                *(volatile long*)window.memory = first_of(&window) + 1;
            else
                get_and_put_back(&window, 0, 1);
            MPI_Win_flush(0, window.handle);
        }
        MPI_Win_unlock(0, window.handle);
        turn % 2 == 0 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle)
                      : MPI_Win_lock_all(0, window.handle);
        MPI_Get(&seen, 1, MPI_LONG, 0, long_at(&window, 0, 0), 1, MPI_LONG, window.handle);
        turn % 2 == 0 ? MPI_Win_unlock(0, window.handle) : MPI_Win_unlock_all(window.handle);
        CHECK(seen % 2 == 0);
    }
    settle(&window);
    CHECK(rank != 0 || first_of(&window) == 2L * TURNS * size);
    close_window(&window);
}
ON_EACH_FLAVOUR(exclusion)

/* The others ask for the lock while the get is under way, and write to both ends of its data. If
 * the lock passed on before the last byte was read, the ends would differ. */
static void large_get_on(enum flavour flavour) {
    struct window window = open_window(flavour, LARGE * sizeof(long));
    MPI_Datatype ends = strided(2, 1, LARGE - 1, MPI_LONG);
    long* got = longs(LARGE, 0);
    for (int round = 0; round < 4 * size; round++) {
        const int reader = round % size;
        const long mark = 1 + (long)round * size + rank;
        const long marks[] = {mark, mark};
        const MPI_Aint at = long_at(&window, 0, 0);
        if (rank != reader)
            await_signal(reader);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        if (rank == reader)
            MPI_Get(got, LARGE, MPI_LONG, 0, at, LARGE, MPI_LONG, window.handle);
        else
            MPI_Put(marks, 2, MPI_LONG, 0, at, 1, ends, window.handle);
        for (int other = 0; rank == reader && other < size; other++)
            if (other != reader)
                signal_to(other);
        MPI_Win_unlock(0, window.handle);
        CHECK(got[0] == got[LARGE - 1]);
        MPI_Barrier(WORLD);
    }
    CHECK(got[0] != 0);
    MPI_Type_free(&ends);
    free(got);
    close_window(&window);
}
ON_EACH_FLAVOUR(large_get)

/* All ranks lock in one order, but half of them use the second lock first. Locks that were taken
 * in the order of use would deadlock. */
static void hold_both(const struct window* windows[2], const int targets[2]) {
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < 2; i++)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, targets[i], 0, windows[i]->handle);
        for (int i = rank + turn; i < rank + turn + 2; i++)
            get_and_put_back(windows[i % 2], targets[i % 2], 1);
        for (int i = turn; i < turn + 2; i++)
            MPI_Win_unlock(targets[i % 2], windows[i % 2]->handle);
    }
    MPI_Barrier(WORLD);
}

static void two_locks_on(enum flavour flavour) {
    struct window one = open_window(flavour, sizeof(long));
    struct window other = open_window(flavour, sizeof(long));
    const int last = size - 1;
    hold_both((const struct window*[]){&one, &one}, (int[]){0, last});
    hold_both((const struct window*[]){&one, &other}, (int[]){last, 0});
    settle(&one);
    settle(&other);
    const long turns = (long)TURNS * size;
    CHECK(first_of(&one) == (rank == 0 ? turns : rank == last ? 2 * turns : 0));
    CHECK(first_of(&other) == (rank == 0 ? turns : 0));
    close_window(&one);
    close_window(&other);
}
ON_EACH_FLAVOUR(two_locks)

struct waiter {
    const struct window* window;
    int count;
    pthread_barrier_t started;
};

static void* put_under_lock(void* argument) {
    struct waiter* waiter = argument;
    const struct window* window = waiter->window;
    long* data = longs((size_t)waiter->count, 1);
    pthread_barrier_wait(&waiter->started);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->handle);
    MPI_Put(data, waiter->count, MPI_LONG, 0, long_at(window, 0, 0), waiter->count, MPI_LONG,
            window->handle);
    MPI_Win_unlock(0, window->handle);
    free(data);
    return NULL;
}

static void exchange_and_add(const struct window* window) {
    long* data = longs(LARGE, 0);
    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Sendrecv_replace(data, turn % 10 == 9 ? LARGE : 1, MPI_LONG, 1 - rank, 1, 1 - rank, 1,
                             WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->handle);
            get_and_put_back(window, 0, 1);
            MPI_Win_unlock(0, window->handle);
        }
    }
    free(data);
}

/* Rank 0 keeps its own lock until rank 1 has done all its other work. Rank 1 waits in a thread,
 * because MPI_Win_lock may block. */
static void work_while_waiting(enum flavour flavour, int count) {
    struct window locked = open_window(flavour, (size_t)count * sizeof(long));
    struct window other = open_window(flavour, sizeof(long));
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, locked.handle);
        signal_to(1);
        exchange_and_add(&other);
        await_signal(1);
        CHECK(are_all(locked.memory, (size_t)count, 0));
        MPI_Win_unlock(0, locked.handle);
    } else {
        struct waiter waiter = {.window = &locked, .count = count};
        pthread_t thread;
        await_signal(0);
        pthread_barrier_init(&waiter.started, NULL, 2);
        CHECK(pthread_create(&thread, NULL, put_under_lock, &waiter) == 0);
        pthread_barrier_wait(&waiter.started);
        exchange_and_add(&other);
        signal_to(0);
        pthread_join(thread, NULL);
        pthread_barrier_destroy(&waiter.started);
    }
    settle(&locked);
    settle(&other);
    CHECK(rank != 0 || (are_all(locked.memory, (size_t)count, 1) && first_of(&other) == TURNS));
    close_window(&locked);
    close_window(&other);
}

static void waiting_on(enum flavour flavour) {
    work_while_waiting(flavour, 1);
    work_while_waiting(flavour, 4 * LARGE);
}
ON_EACH_FLAVOUR(waiting)

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"exclusion", exclusion},
                                             {"large-get", large_get},
                                             {"two-locks", two_locks},
                                             {"waiting", waiting}};
    const bool threaded = argc == 2 && strcmp(argv[1], "waiting") == 0;
    return run_case(argc, argv, cases, COUNT_OF(cases),
                    threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
}
