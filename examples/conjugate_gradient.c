/* mpiexec -n RANKS conjugate_gradient [SIDE]
 * Solves Poisson's equation on a cube that is cut into slabs, which trade their outer planes
 * while they work on the inner ones. The right-hand side is made from a known solution, and
 * the result is checked against that. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_STEPS = 10000, VECTORS = 4 };

static int rank;
static int ranks;
/* Each vector has a border of one cell all round, which is zero at the cube's faces. */
static size_t row;
static size_t plane;
static size_t planes; /* without the border */

static void apply_to_planes(const double* in, double* out, size_t first, size_t last) {
    for (size_t x = first; x <= last; x++)
        for (size_t y = 1; y + 1 < row; y++)
            for (size_t at = x * plane + y * row + 1; at < x * plane + (y + 1) * row - 1; at++)
                out[at] = 6 * in[at] - in[at - 1] - in[at + 1] - in[at - row] - in[at + row] -
                          in[at - plane] - in[at + plane];
}

static void apply_laplacian(double* in, double* out) {
    const int below = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    const int above = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Status statuses[4];
    MPI_Irecv(in, (int)plane, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in + (planes + 1) * plane, (int)plane, MPI_DOUBLE, above, 0, MPI_COMM_WORLD,
              &requests[1]);
    MPI_Isend(in + plane, (int)plane, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(in + planes * plane, (int)plane, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[3]);
    apply_to_planes(in, out, 2, planes - 1);
    MPI_Waitall(4, requests, statuses);
    apply_to_planes(in, out, 1, 1);
    apply_to_planes(in, out, planes, planes);
}

static double dot(const double* left, const double* right) {
    double own = 0;
    double sum = 0;
    for (size_t at = plane; at < (planes + 1) * plane; at++)
        own += left[at] * right[at];
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* out = left + factor * right */
static void combine(double* out, const double* left, double factor, const double* right) {
    for (size_t at = plane; at < (planes + 1) * plane; at++)
        out[at] = left[at] + factor * right[at];
}

static void fill_with_solution(double* vector) {
    for (size_t x = 1; x <= planes; x++)
        for (size_t y = 1; y + 1 < row; y++)
            for (size_t z = 1; z + 1 < row; z++)
                vector[x * plane + y * row + z] = sin((double)(x * y + z) + rank);
}

/* The residual starts as the right-hand side. Gives the number of steps. */
static int solve(double* solution, double* residual, double* direction, double* product) {
    combine(direction, residual, 0, residual);
    double norm = dot(residual, residual);
    const double enough = norm * 1e-20;
    int steps = 0;
    for (; steps < MOST_STEPS && norm > enough; steps++) {
        apply_laplacian(direction, product);
        const double length = norm / dot(direction, product);
        combine(solution, solution, length, direction);
        combine(residual, residual, -length, product);
        const double before = norm;
        norm = dot(residual, residual);
        combine(direction, residual, norm / before, direction);
    }
    return steps;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const long side = argc > 1 ? strtol(argv[1], NULL, 10) : 96;
    if (side < ranks || side > 4096) {
        if (rank == 0)
            (void)fputs("conjugate_gradient: the side must be from the number of ranks to 4096\n",
                        stderr);
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    row = (size_t)side + 2;
    plane = row * row;
    planes = (size_t)((side + rank) / ranks);
    const size_t cells = (planes + 2) * plane;
    double* solution = calloc(VECTORS * cells, sizeof *solution);
    if (solution == NULL) {
        perror("conjugate_gradient");
        return EXIT_FAILURE;
    }
    double* residual = solution + cells;
    double* known = residual + cells; /* and the direction meanwhile */
    fill_with_solution(known);
    apply_laplacian(known, residual);

    const double start = MPI_Wtime();
    const int steps = solve(solution, residual, known, known + cells);
    const double each = (MPI_Wtime() - start) / steps;

    fill_with_solution(known);
    combine(solution, solution, -1, known);
    const double error = sqrt(dot(solution, solution) / dot(known, known));
    if (rank == 0 && error < 1e-6)
        printf("{\"test\": \"conjugate-gradient\", \"side\": %ld, \"steps\": %d, \"mean_us\": "
               "%.0f, \"error\": %.1e}\n",
               side, steps, each * 1e6, error);
    else if (rank == 0)
        (void)fprintf(stderr, "conjugate_gradient: the solution is wrong by %g\n", error);
    (void)fflush(stdout);
    free(solution);
    MPI_Finalize();
    return error < 1e-6 ? EXIT_SUCCESS : EXIT_FAILURE;
}
