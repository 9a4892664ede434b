/* Heat spreading round a ring of metal, one stretch for each rank. An ordinary MPI
 * program: it trades halo cells with its neighbours and sums with a collective.
 * It checks its answer against the exact one. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 256, STEPS = 1000 };
static const double diffusivity = 0.25;

static void exchange_halos(double* cells, int rank, int size) {
    const int left = (rank + size - 1) % size;
    const int right = (rank + 1) % size;
    MPI_Sendrecv(&cells[1], 1, MPI_DOUBLE, left, 0, &cells[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&cells[CELLS], 1, MPI_DOUBLE, right, 1, &cells[0], 1, MPI_DOUBLE, left, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    /* One sine wave round the ring keeps its shape, and shrinks by a known factor. */
    const double angle = 2 * acos(-1.0) / (size * CELLS);
    double cells[CELLS + 2];
    double next[CELLS + 2] = {0};
    for (int i = 1; i <= CELLS; i++)
        cells[i] = sin(angle * (rank * CELLS + i));

    for (int step = 0; step < STEPS; step++) {
        exchange_halos(cells, rank, size);
        for (int i = 1; i <= CELLS; i++)
            next[i] = cells[i] + diffusivity * (cells[i - 1] - 2 * cells[i] + cells[i + 1]);
        memcpy(cells, next, sizeof cells);
    }

    const double shrinkage = pow(1 - 2 * diffusivity * (1 - cos(angle)), STEPS);
    double error = 0;
    for (int i = 1; i <= CELLS; i++)
        error += fabs(cells[i] - shrinkage * sin(angle * (rank * CELLS + i))) / (size * CELLS);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);

    const int correct = error < 1e-9;
    if (rank == 0)
        printf("heat: %d steps on %d ranks, mean error %.1e: %s\n", STEPS, size, error,
               correct ? "correct" : "WRONG");
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
