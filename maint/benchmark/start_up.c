/* start_up: the time from the first rank's call of MPI_Init to the end of the first all-to-all.
 * start_up COMMAND: ranks only pass a message round a ring, and rank 0 then runs the command.
 * All ranks must be on one machine, whose clock they share. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BLOCK = 4096 };

static double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int all_to_all(int rank, int size, double began) {
    const size_t bytes = (size_t)size * BLOCK;
    unsigned char* blocks = malloc(2 * bytes);
    if (blocks == NULL)
        return EXIT_FAILURE;
    memset(blocks, rank % 251, bytes);
    MPI_Alltoall(blocks, BLOCK, MPI_BYTE, blocks + bytes, BLOCK, MPI_BYTE, MPI_COMM_WORLD);
    double own[3] = {-began, now_us(), 0};
    for (size_t i = 0; i < bytes; i++)
        own[2] += blocks[bytes + i] != i / BLOCK % 251;
    free(blocks);
    double most[3];
    MPI_Allreduce(own, most, 3, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0 && most[2] == 0)
        printf("{\"test\": \"start-up\", \"bytes\": %d, \"mean_us\": %.0f}\n", BLOCK,
               most[0] + most[1]);
    (void)fflush(stdout);
    return most[2] == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int ring(int rank, int size, const char* command) {
    MPI_Sendrecv(NULL, 0, MPI_BYTE, (rank + 1) % size, 0, NULL, 0, MPI_BYTE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    /* NOLINTNEXTLINE(cert-env33-c) */
    return rank != 0 || system(command) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char** argv) {
    const double began = now_us();
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int status = argc > 1 ? ring(rank, size, argv[1]) : all_to_all(rank, size, began);
    MPI_Finalize();
    return status;
}
