/* Large and many, between ranks 0 and 1, in bounded memory. */
#include "check.h"

#include <sys/resource.h>
#include <unistd.h>

static long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

/* The control for every check of memory here: growth does show. */
static void growth_is_seen(void) {
    const long before = peak_mib();
    unsigned char* data = pattern(120 << 20, 1);
    MPI_Bcast(data, 1, MPI_BYTE, 0, WORLD);
    CHECK(peak_mib() - before >= 100);
    free(data);
}

static void fill_words(long* words, size_t count, long seed) {
    for (size_t i = 0; i < count; i++)
        words[i] = (long)i + seed;
}

static bool has_words(const long* words, size_t count, long seed) {
    for (size_t i = 0; i < count; i++)
        if (words[i] != (long)i + seed)
            return false;
    return true;
}

static void above_4_gib(void) {
    const size_t count = (1U << 29) + 1001;
    long* words = zeros(count * sizeof *words);
    MPI_Win win = MPI_WIN_NULL;
    fill_words(words, count, rank);
    const long before = peak_mib();
    if (rank == 0)
        MPI_Send_c(words, (MPI_Count)(count * sizeof *words), MPI_BYTE, 1, 0, WORLD);
    else
        MPI_Recv_c(words, (MPI_Count)(count * sizeof *words), MPI_BYTE, 0, 0, WORLD,
                   MPI_STATUS_IGNORE);
    CHECK(has_words(words, count, 0));

    MPI_Win_create(words, (MPI_Aint)(count * sizeof *words), 1, MPI_INFO_NULL, WORLD, &win);
    for (int source = 0; source < 2; source++) {
        fill_words(words, count, 10 + rank);
        MPI_Win_fence(0, win);
        if (rank == 0 && source == 0)
            MPI_Put(words, (int)count, MPI_LONG, 1, 0, (int)count, MPI_LONG, win);
        if (rank == 0 && source == 1)
            MPI_Get(words, (int)count, MPI_LONG, 1, 0, (int)count, MPI_LONG, win);
        MPI_Win_fence(0, win);
        CHECK(has_words(words, count, 10 + source));
    }
    MPI_Win_free(&win);
    CHECK(peak_mib() - before < 100);
    free(words);
}

static void large_partition(void) {
    const size_t count = (1U << 28) + 1001;
    long* words = zeros(count * sizeof *words);
    const MPI_Count bytes = (MPI_Count)(count * sizeof *words);
    MPI_Request request = MPI_REQUEST_NULL;
    fill_words(words, count, rank);
    if (rank == 0)
        MPI_Psend_init(words, 1, bytes, MPI_BYTE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(words, 1, bytes, MPI_BYTE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0)
        MPI_Pready(0, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(has_words(words, count, 0));
    free(words);
}

/* Packing it whole would take 200 MB. */
static void large_datatype(void) {
    enum { BLOCKS = 25000, BLOCK = 1000 };
    const size_t count = (size_t)BLOCKS * (BLOCK + 1);
    long* words = zeros(count * sizeof *words);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(BLOCKS, BLOCK, BLOCK + 1, MPI_LONG, &type);
    MPI_Type_commit(&type);
    fill_words(words, count, rank);
    const long before = peak_mib();
    if (rank == 0)
        MPI_Send(words, 1, type, 1, 0, WORLD);
    else
        MPI_Recv(words, 1, type, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(peak_mib() - before < 50);
    for (size_t i = 0; i < count; i++)
        CHECK(words[i] == (long)i + (i % (BLOCK + 1) == BLOCK ? rank : 0));
    MPI_Type_free(&type);
    free(words);
}

/* The receiver spends its first seconds in MPI without receiving, so messages pile up. */
static void slow_receiver(void) {
    const long before = peak_mib();
    int found = 0;
    for (const double start = MPI_Wtime(); rank == 1 && MPI_Wtime() - start < 2;)
        MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (long i = 0; i < 2000000; i++) {
        long message[8] = {i};
        if (rank == 0)
            MPI_Send(message, 8, MPI_LONG, 1, 0, WORLD);
        else
            MPI_Recv(message, 8, MPI_LONG, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(message[0] == i);
    }
    CHECK(peak_mib() - before < 100);
}

static void last_first(void) {
    enum { MESSAGES = 100000 };
    static int values[MESSAGES];
    static MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES && rank == 0; i++) {
        values[i] = i;
        (i % 2 == 0 ? MPI_Isend : MPI_Issend)(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    }
    for (int i = MESSAGES - 1; i >= 0; i--) {
        if (rank == 0)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        else
            MPI_Recv(&values[i], 1, MPI_INT, 0, i, WORLD, MPI_STATUS_IGNORE);
        CHECK(values[i] == i);
    }
}

/* More operations in one epoch than MPICH has requests, to a target that starts late. */
static void long_epoch(void) {
    enum { GETS = 400000, WORDS = 256 };
    static long exposed[WORDS];
    long* got = zeros((size_t)GETS * WORDS * sizeof *got);
    MPI_Win win = MPI_WIN_NULL;
    fill_words(exposed, WORDS, 5);
    MPI_Win_create(exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 1)
        sleep(1);
    for (size_t i = 0; i < GETS && rank == 0; i++)
        MPI_Get(got + i * WORDS, WORDS, MPI_LONG, 1, 0, WORDS, MPI_LONG, win);
    MPI_Win_fence(0, win);
    for (size_t i = 0; i < GETS && rank == 0; i++)
        CHECK(has_words(got + i * WORDS, WORDS, 5));
    MPI_Win_free(&win);
    free(got);
}

static void object_loop(void) {
    static int data[2][6000];
    long before = 0;
    for (int round = 0; round < 6000; round++) {
        MPI_Comm comm = MPI_COMM_NULL;
        MPI_Datatype type = MPI_DATATYPE_NULL;
        MPI_Win win = MPI_WIN_NULL;
        before = round == 1000 ? peak_mib() : before;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_vector(1 + round / 2, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Sendrecv(data[0], 1, type, 1 - rank, 0, data[1], 1, type, 1 - rank, 0, comm,
                     MPI_STATUS_IGNORE);
        MPI_Win_create(data[1], sizeof data[1], 1, MPI_INFO_NULL, comm, &win);
        MPI_Win_fence(0, win);
        MPI_Put(data[0], 1, type, 1 - rank, 0, 1, type, win);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
        MPI_Win_fence(0, win);
        MPI_Win_free(&win);
    }
    CHECK(peak_mib() - before <= 4);
}

static void allreduces(void) {
    const double start = MPI_Wtime();
    for (int i = 0; i < 2000; i++) {
        int sum = i;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        CHECK(sum == i * size);
    }
    if (rank == 0)
        printf("2000 allreduces on %d ranks: %.2f s\n", size, MPI_Wtime() - start);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"growth-is-seen", growth_is_seen},  {"above-4-gib", above_4_gib},
        {"large-datatype", large_datatype},  {"slow-receiver", slow_receiver},
        {"last-first", last_first},          {"long-epoch", long_epoch},
        {"object-loop", object_loop},        {"allreduces", allreduces},
        {"large-partition", large_partition}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
