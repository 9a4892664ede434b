/* For the test programs. Each takes the name of one case, and prints "passed". */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)

static int rank;
static int size;

static inline void check(bool holds, const char* condition, const char* file, int line) {
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: rank %d: failed: %s\n", file, line, rank, condition);
    exit(EXIT_FAILURE);
}

static inline void* zeros(size_t bytes) {
    void* memory = calloc(bytes + 1, 1);
    CHECK(memory != NULL);
    return memory;
}

static inline unsigned char pattern_at(size_t index, int seed) {
    return (unsigned char)(1 + (index + (size_t)seed) % 251);
}

static inline unsigned char* pattern(size_t bytes, int seed) {
    unsigned char* memory = zeros(bytes);
    for (size_t i = 0; i < bytes; i++)
        memory[i] = pattern_at(i, seed);
    return memory;
}

static inline bool is_pattern(const unsigned char* memory, size_t bytes, int seed) {
    for (size_t i = 0; i < bytes; i++)
        if (memory[i] != pattern_at(i, seed))
            return false;
    return true;
}

static inline int count_in(const MPI_Status* status, MPI_Datatype type) {
    int count = 0;
    MPI_Get_count(status, type, &count);
    return count;
}

static inline int class_of(int error) {
    int error_class = MPI_SUCCESS;
    MPI_Error_class(error, &error_class);
    return error_class;
}

struct test_case {
    const char* name;
    void (*run)(void);
};

static inline const struct test_case* find_case(const char* name, const struct test_case* cases,
                                                size_t count) {
    while (count > 0 && strcmp(cases[count - 1].name, name) != 0)
        count--;
    CHECK(count > 0);
    return &cases[count - 1];
}

/* In one write. MPICH turns stdout's buffer off, so puts would let another world's line in. */
static inline void say_passed(void) {
    if (rank == 0)
        (void)fputs("passed\n", stdout);
}

static inline int run_case(int argc, char** argv, const struct test_case* cases, size_t count,
                           int thread_level) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, thread_level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(argc == 2 && provided >= thread_level);
    find_case(argv[1], cases, count)->run();
    MPI_Finalize();
    say_passed();
    return EXIT_SUCCESS;
}
