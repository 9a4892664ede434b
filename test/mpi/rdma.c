/* What differs on an RDMA adapter. All ranks are on one machine. Link it with -rdynamic. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "check.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

static int registrations;

/* UCX registers memory through one of these two, by its release. */
void* ibv_reg_mr(void* domain, void* start, size_t length, int access);
void* ibv_reg_mr_iova2(void* domain, void* start, size_t length, uint64_t iova, unsigned access);

void* ibv_reg_mr_iova2(void* domain, void* start, size_t length, uint64_t iova, unsigned access) {
    __typeof__(&ibv_reg_mr_iova2) real = NULL;
    *(void**)&real = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");
    CHECK(real != NULL);
    registrations++;
    return real(domain, start, length, iova, access);
}

void* ibv_reg_mr(void* domain, void* start, size_t length, int access) {
    return ibv_reg_mr_iova2(domain, start, length, (uintptr_t)start, (unsigned)access);
}

/* Each message has a buffer of its own, and the large ones are unmapped afterwards. */
static void exchange(int peer, int bytes) {
    unsigned char* out = pattern((size_t)bytes, rank);
    unsigned char* in = zeros((size_t)bytes);
    MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(is_pattern(in, (size_t)bytes, peer));
    free(out);
    free(in);
}

static void exchange_each_size(int times) {
    static const int sizes[] = {64, 2000, 4096, 16384, 150000};
    for (int i = 0; i < times; i++)
        for (size_t which = 0; which < COUNT_OF(sizes); which++)
            exchange(rank ^ 1, sizes[which]);
}

static void registers_once(void) {
    const int at_start = registrations;
    exchange_each_size(5);
    const int warm = registrations;
    exchange_each_size(50);
    if (rank == 0)
        printf("registrations %d %d %d\n", at_start, warm, registrations);
}

static void whole_records(void) {
    for (int i = 0; i < 50; i++)
        exchange(rank ^ 1, 16384);
    exchange(rank ^ 1, 2 << 20);
}

static pid_t stopped_process;

static void resume(__attribute__((unused)) int signal_number) {
    kill(stopped_process, SIGCONT);
}

static bool has_stopped(pid_t process) {
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", process);
    FILE* file = fopen(text, "r");
    CHECK(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0);
    return strstr(text, ") T ") != NULL;
}

/* Rank 0 has talked to rank 1, and any other has not. They return once it has stopped. */
static void stop_rank_1(void) {
    stopped_process = getpid();
    if (rank == 1) {
        MPI_Ssend(&stopped_process, 1, MPI_INT, 0, 0, WORLD);
        CHECK(raise(SIGSTOP) == 0);
        return;
    }
    MPI_Recv(&stopped_process, 1, MPI_INT, rank == 0 ? 1 : 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int other = 2; rank == 0 && other < size; other++)
        MPI_Send(&stopped_process, 1, MPI_INT, other, 0, WORLD);
    for (int found = 0; !has_stopped(stopped_process);)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
}

enum { SMALL = 4000, BURST = 16 };

static void burst_to_rank_1(void) {
    unsigned char* data = pattern(SMALL, rank);
    for (int i = 0; i < BURST; i++)
        MPI_Send(data, SMALL, MPI_BYTE, 1, 1, WORLD);
    free(data);
}

static void receive_burst(int from) {
    unsigned char data[SMALL];
    for (int i = 0; i < BURST; i++) {
        MPI_Recv(data, SMALL, MPI_BYTE, from, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, SMALL, from));
    }
}

/* It hangs if a small send waits for its peer. */
static void sends_unacknowledged(void) {
    stop_rank_1();
    if (rank == 1) {
        receive_burst(0);
    } else {
        burst_to_rank_1();
        resume(0);
    }
}

/* For 90 s, which is longer than any of UCX's own time limits. */
static void long_stop(void) {
    stop_rank_1();
    if (rank == 0) {
        CHECK(signal(SIGALRM, resume) != SIG_ERR);
        alarm(90);
    }
    for (int other = 0; rank == 1 && other < size; other++) {
        if (other != 1) {
            receive_burst(other);
            exchange(other, 1 << 20);
        }
    }
    if (rank != 1) {
        burst_to_rank_1();
        exchange(1, 1 << 20);
    }
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"registers-once", registers_once},
                                             {"whole-records", whole_records},
                                             {"sends-unacknowledged", sends_unacknowledged},
                                             {"long-stop", long_stop}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
