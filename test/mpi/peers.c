/* What a job's size costs each rank, and what the counters say. */
#include "counters.h"

#include <dirent.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

static void exchange_with(int to, int from, int bytes) {
    static char buffers[2][1 << 20];
    MPI_Sendrecv(buffers[0], bytes, MPI_BYTE, to, 0, buffers[1], bytes, MPI_BYTE, from, 0, WORLD,
                 MPI_STATUS_IGNORE);
}

static void counters(void) {
    exchange_with(rank ^ 1, rank ^ 1, 1 << 20); /* before they start, so not counted */
    const struct counter sealed = open_counter("secure_bytes_sealed", MPI_T_PVAR_CLASS_COUNTER);
    const struct counter rendezvous =
        open_counter("secure_rendezvous_sends", MPI_T_PVAR_CLASS_COUNTER);
    const struct counter posted = open_counter("secure_posted", MPI_T_PVAR_CLASS_LEVEL);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(NULL, 0, MPI_BYTE, rank, 1, WORLD, &request);
    exchange_with(rank ^ 1, rank ^ 1, 100000);
    CHECK(value_of(sealed) > 100000 && value_of(sealed) < 101000);
    CHECK(value_of(rendezvous) == 1 && value_of(posted) == 1);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(value_of(posted) == 0);
}

static int count_descriptors(void) {
    int count = 0;
    DIR* folder = opendir("/proc/self/fd");
    CHECK(folder != NULL);
    while (readdir(folder) != NULL)
        count++;
    closedir(folder);
    return count;
}

static void ring(void) {
    exchange_with((rank + 1) % size, (rank + size - 1) % size, 8);
    printf("descriptors %d\n", count_descriptors());
}

static size_t heap_in_use(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void answer_rank_0(void) {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
}

/* Rank 0 meets every other. The first few pay for pools that all share. */
static void star(void) {
    const int first = size / 4;
    size_t before = 0;
    if (rank != 0) {
        answer_rank_0();
        return;
    }
    printf("heap after MPI_Init %zu\n", heap_in_use());
    for (int other = 1; other < size; other++) {
        before = other == first ? heap_in_use() : before;
        exchange_with(other, other, 0);
    }
    printf("heap for each peer %zu\n", (heap_in_use() - before) / (size_t)(size - first));
    printf("descriptors %d\n", count_descriptors());
}

/* Small and large messages between every pair. Prints the memory that this rank's segment has. */
static void all_to_all(void) {
    for (int step = 1; step < size; step++)
        for (int bytes = 8; bytes < 100000; bytes *= 100)
            exchange_with((rank + step) % size, (rank + size - step) % size, bytes);
    DIR* folder = opendir("/proc/self/fd");
    CHECK(folder != NULL);
    for (const struct dirent* entry = NULL; (entry = readdir(folder)) != NULL;) {
        char target[64] = "";
        struct stat about;
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strstr(target, "memfd:mpich-secure") != NULL &&
            fstatat(dirfd(folder), entry->d_name, &about, 0) == 0)
            printf("shared KiB %ld\n", (long)about.st_blocks / 2);
    }
    closedir(folder);
}

static void print_queue_pairs(void) {
    char text[256];
    int count = 0;
    (void)snprintf(text, sizeof text, "rdma resource show qp pid %d", getpid());
    FILE* listing = popen(text, "r"); /* NOLINT(cert-env33-c) */
    CHECK(listing != NULL);
    while (fgets(text, sizeof text, listing) != NULL)
        count += strstr(text, "lqpn") != NULL;
    CHECK(pclose(listing) == 0);
    printf("queue pairs %d\n", count);
}

static void queue_pairs(void) {
    for (int round = 0; rank != 0 && round < 5; round++)
        answer_rank_0();
    for (int other = 1; rank == 0 && other < size; other++) {
        /* The first starts the offer of a connection, and the rest outlast it. */
        for (int round = 0; round < 5; round++)
            exchange_with(other, other, 0);
        if (other == 1 || other == size - 1)
            print_queue_pairs();
    }
}

/* The sender stays away until the receiver has its data, which only an eager send allows. */
static void adapts(void) {
    enum { BYTES = 100000 };
    const struct counter raised = open_counter("secure_limits_raised", MPI_T_PVAR_CLASS_COUNTER);
    unsigned char* data = rank == 0 ? pattern(BYTES, 1) : zeros(BYTES);
    for (int adapted = 0, last = 0; !last;) {
        last = adapted;
        if (rank == 0) {
            MPI_Request request = MPI_REQUEST_NULL;
            MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
            do
                usleep(2000);
            while (last && access("received", F_OK) != 0);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(is_pattern(data, BYTES, 1));
            CHECK(!last || fclose(fopen("received", "w")) == 0);
        }
        MPI_Barrier(WORLD);
        adapted = value_of(raised) > 0;
        MPI_Bcast(&adapted, 1, MPI_INT, 0, WORLD);
    }
    CHECK(rank != 0 || unlink("received") == 0);
    free(data);
}

/* The same for a rendezvous, which only a progress thread allows. */
static void advances_unattended(void) {
    enum { BYTES = 10 << 20 };
    unsigned char* data = rank == 0 ? pattern(BYTES, 1) : zeros(BYTES);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        MPI_Issend(data, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
        while (unlink("received") != 0)
            usleep(2000);
    } else {
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
        while (((volatile unsigned char*)data)[BYTES - 1] != pattern_at(BYTES - 1, 1))
            usleep(2000);
        CHECK(fclose(fopen("received", "w")) == 0);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(is_pattern(data, BYTES, 1));
    free(data);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"counters", counters},
                                             {"all-to-all", all_to_all},
                                             {"ring", ring},
                                             {"star", star},
                                             {"queue-pairs", queue_pairs},
                                             {"adapts", adapts},
                                             {"advances-unattended", advances_unattended}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
