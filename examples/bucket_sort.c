/* mpiexec -n RANKS bucket_sort [KEYS]
 * Sorts integers, by default 32 Mi of them. Each rank deals its keys into buckets, sends each other
 * rank its buckets by MPI_Alltoallv, and sorts what it gets by counting. It checks that the result
 * is in order, and that no key was lost or changed. */
#include <limits.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REPEATS = 5, KEY_BITS = 21, BUCKET_BITS = 10, BUCKETS = 1 << BUCKET_BITS };
enum { SHIFT = KEY_BITS - BUCKET_BITS };

static int rank;
static int ranks;

struct keys {
    int* at;
    int count;
};

static void* allocate(size_t count, size_t size) {
    void* memory = calloc(count + 1, size);
    if (memory == NULL) {
        perror("bucket_sort");
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
    return memory;
}

static uint64_t mix(uint64_t value) {
    value = (value + 1) * 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 29) * 0xBF58476D1CE4E5B9U;
    return value ^ value >> 32;
}

/* The mean of two draws, so that the buckets are uneven. */
static int key_at(uint64_t index) {
    const uint64_t bits = mix(index);
    const uint64_t mask = (1U << KEY_BITS) - 1;
    return (int)(((bits & mask) + (bits >> KEY_BITS & mask)) / 2);
}

/* Gives each rank a run of buckets that hold about its share of all keys. */
static void share_out(const int* own_sizes, long total, int* counts) {
    int sizes[BUCKETS];
    MPI_Allreduce(own_sizes, sizes, BUCKETS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    memset(counts, 0, (size_t)ranks * sizeof *counts);
    long before = 0;
    for (int bucket = 0; bucket < BUCKETS && before < total; before += sizes[bucket++])
        counts[before * ranks / total] += own_sizes[bucket];
}

static int add_up(const int* counts, int length, int* starts) {
    int sum = 0;
    for (int i = 0; i < length; sum += counts[i++])
        starts[i] = sum;
    return sum;
}

static void sort_by_counting(struct keys keys, int* tally) {
    memset(tally, 0, sizeof *tally << KEY_BITS);
    for (int i = 0; i < keys.count; i++)
        tally[keys.at[i]]++;
    for (int key = 0; key < 1 << KEY_BITS; key++)
        for (int left = tally[key]; left > 0; left--)
            *keys.at++ = key;
}

/* `sorted` keeps its memory from one call to the next, which has the same keys. */
static void sort(struct keys keys, long total, int* dealt, int* tally, struct keys* sorted) {
    int sizes[BUCKETS] = {0};
    int next[BUCKETS];
    for (int i = 0; i < keys.count; i++)
        sizes[keys.at[i] >> SHIFT]++;
    add_up(sizes, BUCKETS, next);
    for (int i = 0; i < keys.count; i++)
        dealt[next[keys.at[i] >> SHIFT]++] = keys.at[i];

    int* send_counts = allocate(4 * (size_t)ranks, sizeof(int));
    int* send_starts = send_counts + ranks;
    int* counts = send_starts + ranks;
    int* starts = counts + ranks;
    share_out(sizes, total, send_counts);
    MPI_Alltoall(send_counts, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
    add_up(send_counts, ranks, send_starts);
    sorted->count = add_up(counts, ranks, starts);
    if (sorted->at == NULL)
        sorted->at = allocate((size_t)sorted->count, sizeof(int));
    MPI_Alltoallv(dealt, send_counts, send_starts, MPI_INT, sorted->at, counts, starts, MPI_INT,
                  MPI_COMM_WORLD);
    free(send_counts);
    sort_by_counting(*sorted, tally);
}

static uint64_t fingerprint_of(struct keys keys) {
    uint64_t own = 0;
    uint64_t all = 0;
    for (int i = 0; i < keys.count; i++)
        own += mix((uint64_t)keys.at[i]);
    MPI_Allreduce(&own, &all, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

static int is_in_order(struct keys keys) {
    const int largest = keys.count > 0 ? keys.at[keys.count - 1] : 0;
    int before = 0;
    MPI_Exscan(&largest, &before, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    int own = rank == 0 || keys.count == 0 || before <= keys.at[0];
    for (int i = 1; i < keys.count; i++)
        own = own && keys.at[i - 1] <= keys.at[i];
    int all = 0;
    MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return all;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char* end = "";
    const long total = argc > 1 ? strtol(argv[1], &end, 10) : 1L << 25;
    if (total < 1 || total > INT_MAX || *end != '\0') {
        if (rank == 0)
            (void)fprintf(stderr, "bucket_sort: the number of keys must be from 1 to %d\n",
                          INT_MAX);
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    const long first = total * rank / ranks;
    struct keys keys = {NULL, (int)(total * (rank + 1) / ranks - first)};
    keys.at = allocate((size_t)keys.count, sizeof(int));
    for (int i = 0; i < keys.count; i++)
        keys.at[i] = key_at((uint64_t)(first + i));
    int* dealt = allocate((size_t)keys.count, sizeof(int));
    int* tally = allocate(1 << KEY_BITS, sizeof(int));
    struct keys sorted = {NULL, 0};

    double start = 0;
    for (int repeat = -1; repeat < REPEATS; repeat++) {
        start = repeat == 0 ? MPI_Wtime() : start;
        sort(keys, total, dealt, tally, &sorted);
    }
    const double each = (MPI_Wtime() - start) / REPEATS;
    const int right = is_in_order(sorted) && fingerprint_of(sorted) == fingerprint_of(keys);
    if (rank == 0 && right)
        printf("{\"test\": \"bucket-sort\", \"keys\": %ld, \"mean_us\": %.0f}\n", total,
               each * 1e6);
    else if (rank == 0)
        (void)fputs("bucket_sort: the result is wrong\n", stderr);
    (void)fflush(stdout);
    free(keys.at);
    free(dealt);
    free(tally);
    free(sorted.at);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
