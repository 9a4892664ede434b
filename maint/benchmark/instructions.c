/* For two ranks under callgrind with --collect-atstart=no. It counts what rank 0 runs to send 100
 * messages of 8 bytes, and rank 1 to receive them. The sleeps keep waiting out of the count. */
#include <mpi.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WARM_ROUNDS = 20, ROUNDS = 100, IDLE_POLLS = 8, PAUSE_US = 10000 };

static void toggle_count(int round) {
    if (round >= 0)
        CALLGRIND_TOGGLE_COLLECT;
}

/* As a rank that waits does. Keystream is made ahead meanwhile. */
static void poll_in_vain(void) {
    for (int i = 0, found = 0; i < IDLE_POLLS; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void send_one(int round) {
    double value = 0;
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    poll_in_vain();
    toggle_count(round);
    MPI_Send(&value, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    toggle_count(round);
}

static void receive_one(int round) {
    double value = 0;
    poll_in_vain();
    MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    usleep(PAUSE_US);
    toggle_count(round);
    MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    toggle_count(round);
}

int main(int argc, char** argv) {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = -WARM_ROUNDS; round < ROUNDS; round++)
        (rank == 0 ? send_one : receive_one)(round);
    return MPI_Finalize();
}
