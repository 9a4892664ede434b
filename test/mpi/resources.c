/* What a rank holds over a long run, and what it says when it can get no more. */
#include "check.h"

#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LONG = 4000000 };

/* Of /proc/self/status. Sizes are in KiB. */
static long status_of(const char* field) {
    char text[4096] = "";
    FILE* file = fopen("/proc/self/status", "r");
    CHECK(file != NULL && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    const char* line = strstr(text, field);
    CHECK(line != NULL);
    return strtol(line + strlen(field), NULL, 10);
}

static int open_files(void) {
    int count = 0;
    DIR* files = opendir("/proc/self/fd");
    CHECK(files != NULL);
    while (readdir(files) != NULL)
        count++;
    (void)closedir(files);
    return count;
}

static char* program;

/* Each child sends its parent's rank 0 a long message, and ends. */
static void hear_from_children(MPI_Comm parents, int children) {
    MPI_Comm others = MPI_COMM_NULL;
    MPI_Comm_spawn(program, (char*[]){"child", NULL}, children, MPI_INFO_NULL, 0, parents, &others,
                   MPI_ERRCODES_IGNORE);
    unsigned char* data = zeros(LONG);
    for (int child = 0; rank == 0 && child < children; child++) {
        MPI_Recv(data, LONG, MPI_BYTE, child, 0, others, MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, LONG, child));
    }
    free(data);
    MPI_Comm_disconnect(&others);
}

static void child(void) {
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);
    unsigned char* data = pattern(LONG, rank);
    MPI_Send(data, LONG, MPI_BYTE, 0, 0, parent);
    MPI_Comm_disconnect(&parent);
    free(data);
    rank = -1; /* it does not say "passed" */
}

/* It is given back while this rank is outside MPI. */
static void departed(void) {
    const long before = status_of("RssShmem:");
    hear_from_children(WORLD, 6);
    while (status_of("RssShmem:") > before + 1024)
        usleep(1000);
}

static void exchange(int bytes, int seed) {
    unsigned char* outgoing = pattern((size_t)size * (size_t)bytes, seed);
    unsigned char* incoming = zeros((size_t)size * (size_t)bytes);
    MPI_Alltoall(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, WORLD);
    for (int other = 0; other < size; other++)
        CHECK(is_pattern(incoming + (size_t)other * (size_t)bytes, (size_t)bytes,
                         seed + rank * bytes));
    MPI_Allgather(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, WORLD);
    for (int other = 0; other < size; other++)
        CHECK(is_pattern(incoming + (size_t)other * (size_t)bytes, (size_t)bytes, seed));
    free(outgoing);
    free(incoming);
}

static void large_blocks(void) {
    exchange(200000, 1);
    exchange(200000, 2);
}

static void to_one(void) {
    int value = rank;
    if (rank != 0)
        MPI_Ssend(&value, 1, MPI_INT, 0, 0, WORLD);
    for (int other = size - 1; rank == 0 && other > 0; other--) {
        MPI_Recv(&value, 1, MPI_INT, other, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(value == other);
    }
}

/* Rank 0 is stopped for longer than its callers would try to connect. */
static void to_stopped(void) {
    const pid_t self = getpid();
    if (rank == 0 && fork() == 0) {
        (void)kill(self, SIGSTOP);
        sleep(12);
        _exit(kill(self, SIGCONT));
    }
    sleep(1);
    to_one();
}

static void out_of_memory(void) {
    const rlim_t most = (rlim_t)(status_of("VmSize:") + 20000) * 1024;
    CHECK(rank != 1 || setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) == 0);
    for (MPI_Request request; rank == 1;)
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &request); /* NOLINT(clang-analyzer-optin.mpi*) */
    MPI_Barrier(WORLD);
}

/* Until the file `enough` is there. After each round, each rank prints what it holds. */
static void soak(void) {
    printf("ready: rank %d is process %d\n", rank, getpid());
    for (int round = 0, enough = 0; !enough; round++) {
        for (int bytes = 1 + round % 7; bytes < 400000; bytes *= 5)
            exchange(bytes, round);
        int one = 1;
        int sum = 0;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
        usleep((useconds_t)(rank + round) % 4 * 10000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == size);
        hear_from_children(WORLD, 2);
        enough = access("enough", F_OK) == 0;
        MPI_Bcast(&enough, 1, MPI_INT, 0, WORLD);
        usleep(200000);
        malloc_trim(0); /* or this program's freed buffers would count */
        printf("holds %d %ld %d %ld\n", rank, status_of("RssAnon:") + status_of("RssShmem:"),
               open_files(), status_of("Threads:"));
    }
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"child", child},   {"departed", departed},     {"large-blocks", large_blocks},
        {"to-one", to_one}, {"to-stopped", to_stopped}, {"out-of-memory", out_of_memory},
        {"soak", soak},
    };
    program = argv[0];
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
