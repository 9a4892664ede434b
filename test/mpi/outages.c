/* Pairs of ranks, 2k and 2k + 1, in each state in which a fault of the network can find them.
 * The test moves them on by making the files "go" and "done". */
#include "check.h"

#include <unistd.h>

enum { SMALL = 100, PIECE = 50000, PIECES = 4, DESCRIPTORS = 32 };

static void say_ready(void) {
    printf("ready: rank %d is process %d\n", rank, getpid());
    (void)fflush(stdout);
}

static bool exists(const char* file) {
    return access(file, F_OK) == 0;
}

static void compute_until(const char* file) {
    while (!exists(file))
        usleep(20000);
}

struct sends {
    int count;
    int bytes;
    unsigned char* data;
    MPI_Request requests[PIECES];
};

static struct sends start_sends(int count, int bytes) {
    struct sends sends = {count, bytes, pattern((size_t)bytes, rank), {0}};
    for (int i = 0; i < count; i++)
        MPI_Isend(sends.data, bytes, MPI_BYTE, rank ^ 1, 0, WORLD, &sends.requests[i]);
    return sends;
}

/* The partner has started the same sends. */
static void finish_sends(struct sends sends) {
    for (int i = 0; i < sends.count; i++) {
        unsigned char* received = zeros((size_t)sends.bytes);
        MPI_Recv(received, sends.bytes, MPI_BYTE, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_pattern(received, (size_t)sends.bytes, rank ^ 1));
        free(received);
    }
    for (int i = 0; i < sends.count; i++)
        MPI_Wait(&sends.requests[i], MPI_STATUS_IGNORE);
    free(sends.data);
}

static void exchange(void) {
    finish_sends(start_sends(1, SMALL));
}

static void new_waiting(void) {
    say_ready();
    compute_until("go");
    exchange();
}

static void new_computing(void) {
    say_ready();
    compute_until("go");
    const struct sends sends = start_sends(1, SMALL);
    compute_until("done");
    finish_sends(sends);
}

static void old_waiting(void) {
    exchange();
    new_waiting();
}

static void old_computing(void) {
    exchange();
    new_computing();
}

static void old_idle(void) {
    exchange();
    say_ready();
    compute_until("done");
}

static void busy(void) {
    exchange();
    say_ready();
    for (int ours = false, theirs = false; !ours && !theirs;) {
        finish_sends(start_sends(1, PIECES * PIECE));
        ours = exists("done");
        MPI_Sendrecv(&ours, 1, MPI_INT, rank ^ 1, 1, &theirs, 1, MPI_INT, rank ^ 1, 1, WORLD,
                     MPI_STATUS_IGNORE);
    }
}

/* Each has sent more than small socket buffers hold, and neither reads. */
static void full(void) {
    exchange();
    const struct sends sends = start_sends(PIECES, PIECE);
    say_ready();
    compute_until("done");
    finish_sends(sends);
}

static void needing_descriptors(void) {
    say_ready();
    compute_until("go");
    for (int i = 0; i < DESCRIPTORS; i++)
        CHECK(dup(STDOUT_FILENO) >= 0);
    exchange();
}

/* All ranks start on all others at once. */
static void all_pairs(void) {
    int* ours = zeros((size_t)size * sizeof(int));
    MPI_Request* requests = zeros((size_t)size * sizeof(MPI_Request));
    for (int peer = 0; peer < size; peer++)
        MPI_Isend(&rank, 1, MPI_INT, peer, 0, WORLD, &requests[peer]);
    for (int peer = 0; peer < size; peer++) {
        MPI_Recv(&ours[peer], 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&requests[peer], MPI_STATUS_IGNORE);
        CHECK(ours[peer] == peer);
    }
    free(ours);
    free(requests);
    say_ready();
    compute_until("done");
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"new-waiting", new_waiting},
                                             {"new-computing", new_computing},
                                             {"old-waiting", old_waiting},
                                             {"old-computing", old_computing},
                                             {"old-idle", old_idle},
                                             {"busy", busy},
                                             {"full", full},
                                             {"needing-descriptors", needing_descriptors},
                                             {"all-pairs", all_pairs}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
