/* instructions {send|receive}, with rank 0 under callgrind with --collect-atstart=no. It counts
 * what that rank runs for 100 such calls of 8 bytes, with each other rank in turn. The sleeps keep
 * waiting and waking out of the count, so there must be no progress thread. */
#include <mpi.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

enum { WARM_ROUNDS = 130, ROUNDS = 100, IDLE_POLLS = 8, PAUSE_US = 20000 };

static void toggle_count(bool counts) {
    if (counts)
        CALLGRIND_TOGGLE_COLLECT;
}

static bool has_message(int from) {
    int found = 0;
    MPI_Iprobe(from, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    return found;
}

static void ask(int peer, bool counts_send, bool counts_receive) {
    double value = 0;
    for (int i = 0; i < IDLE_POLLS;
         i++) /* as a rank that waits does, which makes keystream ahead */
        has_message(peer);
    toggle_count(counts_send);
    MPI_Send(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
    toggle_count(counts_send);
    usleep(counts_receive ? PAUSE_US : 0);
    toggle_count(counts_receive);
    MPI_Recv(&value, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    toggle_count(counts_receive);
}

static void answer(void) {
    double value = 0;
    while (!has_message(0))
        usleep(PAUSE_US / 20);
    MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
    const bool sends = argc > 1 && strcmp(argv[1], "send") == 0;
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < WARM_ROUNDS + ROUNDS; round++) {
        const int peer = 1 + round % (size - 1);
        if (rank == 0)
            ask(peer, sends && round >= WARM_ROUNDS, !sends && round >= WARM_ROUNDS);
        else if (rank == peer)
            answer();
    }
    return MPI_Finalize();
}
