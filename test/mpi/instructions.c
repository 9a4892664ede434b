/* Counts the instructions of a small send and of its receive, by single steps. For two ranks on one
 * x86-64 machine, with no progress thread. Link it with -rdynamic. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "check.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WARM_UP = 500, COUNTED = 32, TRAP_FLAG = 0x100 };

static volatile long steps;
static bool is_counting;
static struct timespec stopped_at;

/* Single steps are slow, and would make every timer run out. So while they are counted, the
 * library's clock moves by one microsecond each time that it is read. */
int clock_gettime(clockid_t clock, struct timespec* time) {
    if (!is_counting || clock != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock, time);
    stopped_at.tv_nsec += 1000;
    *time = stopped_at;
    return 0;
}

/* An instruction with a REP prefix stops after each repetition, and counts once. */
static void count_step(__attribute__((unused)) int signal_number, siginfo_t* about,
                       __attribute__((unused)) void* context) {
    static const void* previous;
    steps += about->si_addr != previous;
    previous = about->si_addr;
}

/* The flags pass through the stack, below the part that the compiler may be using. */
#define SET_FLAGS(operation, mask)                                                                 \
    __asm__ volatile("sub $128, %%rsp; pushfq; " operation " %0, (%%rsp); popfq; add $128, %%rsp"  \
                     :                                                                             \
                     : "i"(mask)                                                                   \
                     : "memory", "cc")

static long send_one(void) {
    const double value = 1;
    steps = 0;
    SET_FLAGS("orq", TRAP_FLAG);
    MPI_Send(&value, 1, MPI_DOUBLE, rank ^ 1, 0, WORLD);
    SET_FLAGS("andq", ~TRAP_FLAG);
    return steps;
}

static long receive_one(void) {
    double value = 0;
    steps = 0;
    SET_FLAGS("orq", TRAP_FLAG);
    MPI_Recv(&value, 1, MPI_DOUBLE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
    SET_FLAGS("andq", ~TRAP_FLAG);
    CHECK(value == 1);
    return steps;
}

static sem_t* semaphore_of(int owner, pid_t job, bool unlinks) {
    char name[64];
    (void)snprintf(name, sizeof name, "/instructions-%d-%d", job, owner);
    sem_t* semaphore = sem_open(name, O_CREAT, 0600, 0);
    CHECK(semaphore != SEM_FAILED && (!unlinks || sem_unlink(name) == 0));
    return semaphore;
}

/* A receive starts only once its message has been sent, so that it does not spin. */
static void ping_pong(void) {
    long sends = 0;
    long receives = 0;
    pid_t job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, WORLD);
    sem_t* const theirs = semaphore_of(rank ^ 1, job, false);
    for (int i = 0, in = 0; i < WARM_UP; i++)
        MPI_Sendrecv(&i, 1, MPI_INT, rank ^ 1, 0, &in, 1, MPI_INT, rank ^ 1, 0, WORLD,
                     MPI_STATUS_IGNORE);
    sem_t* const ours = semaphore_of(rank, job, true);
    const struct sigaction on_step = {.sa_sigaction = count_step, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &on_step, NULL) == 0);
    CHECK(clock_gettime(CLOCK_MONOTONIC, &stopped_at) == 0);
    is_counting = true;
    for (int i = 0; i < 2 * COUNTED; i++) {
        if (i % 2 == rank) {
            sends += send_one();
            CHECK(sem_post(theirs) == 0);
        } else {
            CHECK(sem_wait(ours) == 0);
            receives += receive_one();
        }
    }
    is_counting = false;
    if (rank == 0)
        printf("instructions %ld to send, %ld to receive\n", sends / COUNTED, receives / COUNTED);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"ping-pong", ping_pong}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
