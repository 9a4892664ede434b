/* instructions MESSAGES, on two ranks under callgrind with --collect-atstart=no.
 * Counts what rank 0 runs to send that many messages of 8 bytes at once, and rank 1 to receive
 * them, in ROUNDS rounds. The sleeps keep waiting out of the count. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WARM_ROUNDS = 20, ROUNDS = 100, MOST = 16, IDLE_POLLS = 8, PAUSE_US = 10000 };

static void toggle_count(int round) {
    if (round >= 0)
        CALLGRIND_TOGGLE_COLLECT;
}

/* As a rank that waits does. Keystream is made ahead meanwhile. */
static void poll_in_vain(void) {
    for (int i = 0, found = 0; i < IDLE_POLLS; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    int rank = 0;
    double values[MOST] = {0};
    MPI_Request requests[MOST];
    MPI_Status statuses[MOST];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int messages = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (messages < 1 || messages > MOST)
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    for (int round = -WARM_ROUNDS; round < ROUNDS; round++) {
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        poll_in_vain();
        toggle_count(round);
        for (int i = 0; i < messages; i++) {
            if (rank == 0)
                MPI_Isend(&values[i], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(&values[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
        if (rank == 1) {
            toggle_count(round);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
            usleep(PAUSE_US);
            toggle_count(round);
        }
        MPI_Waitall(messages, requests, statuses);
        toggle_count(round);
    }
    return MPI_Finalize();
}
