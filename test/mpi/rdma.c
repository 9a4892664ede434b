/* What differs on the RDMA link. All ranks are on one machine. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "check.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <unistd.h>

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

/* verbs_spy.c must be preloaded. */
static void report_verbs(void) {
    void (*report)(void) = NULL;
    *(void**)&report = dlsym(RTLD_DEFAULT, "report_verbs");
    CHECK(report != NULL);
    if (rank == 0)
        report();
}

static void registers_once(void) {
    report_verbs();
    exchange_each_size(10);
    report_verbs();
    exchange_each_size(50);
    report_verbs();
}

static void access_flags(void) {
    exchange_each_size(3);
    report_verbs();
}

static int print_library(struct dl_phdr_info* library, __attribute__((unused)) size_t size_of_it,
                         __attribute__((unused)) void* unused) {
    printf("%s\n", library->dlpi_name);
    return 0;
}

static void libraries(void) {
    exchange_each_size(1);
    if (rank == 0)
        dl_iterate_phdr(print_library, NULL);
}

static void signals(void) {
    static const int numbers[] = {SIGHUP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    exchange_each_size(1);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction now;
        CHECK(sigaction(numbers[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL);
    }
}

/* The only message of its size. Its sender stays out of MPI until it has arrived. */
static void last_packet(void) {
    unsigned char data[3000] = {0};
    sigset_t arrival;
    pid_t sender = getpid();
    int unused = 0;
    CHECK(sigemptyset(&arrival) == 0 && sigaddset(&arrival, SIGUSR1) == 0 &&
          pthread_sigmask(SIG_BLOCK, &arrival, NULL) == 0);
    for (int i = 0; i < 20; i++)
        exchange(rank ^ 1, 8);
    MPI_Bcast(&sender, 1, MPI_INT, 0, WORLD);
    const double start = MPI_Wtime();
    if (rank == 0) {
        MPI_Send(data, sizeof data, MPI_BYTE, 1, 1, WORLD);
        CHECK(sigwait(&arrival, &unused) == 0);
        printf("milliseconds %.0f\n", 1000 * (MPI_Wtime() - start));
    } else {
        MPI_Recv(data, sizeof data, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK(kill(sender, SIGUSR1) == 0);
    }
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

/* For 30 s, which is longer than twice the test's TIMEOUT, and than an adapter's own time limit. */
static void long_stop(void) {
    stop_rank_1();
    if (rank == 0) {
        CHECK(signal(SIGALRM, resume) != SIG_ERR);
        alarm(30);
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
                                             {"access-flags", access_flags},
                                             {"libraries", libraries},
                                             {"signals", signals},
                                             {"last-packet", last_packet},
                                             {"sends-unacknowledged", sends_unacknowledged},
                                             {"long-stop", long_stop}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
