/* mpiexec -n RANKS fft [SIDE]
 * A 3-D FFT of a cube that is cut into slabs: two dimensions locally, a transpose by
 * MPI_Alltoall, and the third. It transforms one plane wave, and checks that the spectrum is
 * one spike. Link it with -lfftw3 -lm. */
#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REPEATS = 10, WAVE_X = 1, WAVE_Y = 2, WAVE_Z = 3 };

static int rank;
static int ranks;
static size_t side;
static size_t slab; /* planes for each rank */

/* The field is [x in slab][y][z]. */
static void fill_with_wave(fftw_complex* field) {
    for (size_t at = 0; at < slab * side * side; at++) {
        const size_t x = (size_t)rank * slab + at / (side * side);
        const size_t phase =
            (WAVE_X * x + WAVE_Y * (at / side % side) + WAVE_Z * (at % side)) % side;
        field[at] = cexp(2 * acos(-1.0) * I * (double)phase / (double)side);
    }
}

/* From [x in slab][y][z] to [x][y in slab][z]. */
static void transpose(fftw_complex* field, fftw_complex* packed) {
    const size_t row = slab * side;
    for (size_t to = 0; to < (size_t)ranks; to++)
        for (size_t x = 0; x < slab; x++)
            memcpy(packed + (to * slab + x) * row, field + x * side * side + to * row,
                   row * sizeof *field);
    MPI_Alltoall(packed, (int)(slab * row), MPI_C_DOUBLE_COMPLEX, field, (int)(slab * row),
                 MPI_C_DOUBLE_COMPLEX, MPI_COMM_WORLD);
}

static double largest_error(const fftw_complex* spectrum) {
    const double cells = (double)(side * side * side);
    double largest = 0;
    for (size_t at = 0; at < slab * side * side; at++) {
        const int is_spike = at / (slab * side) == WAVE_X &&
                             (size_t)rank * slab + at / side % slab == WAVE_Y &&
                             at % side == WAVE_Z;
        const double error = cabs(spectrum[at] / cells - is_spike);
        largest = error <= largest ? largest : isnan(error) ? INFINITY : error;
    }
    double overall = 0;
    MPI_Allreduce(&largest, &overall, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return overall;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const long asked = argc > 1 ? strtol(argv[1], NULL, 10) : 128;
    if (asked <= WAVE_Z || asked > 1024 || asked % ranks != 0) {
        if (rank == 0)
            (void)fputs(
                "fft: the side must be from 4 to 1024, and a multiple of the number of ranks\n",
                stderr);
        MPI_Finalize();
        return EXIT_FAILURE;
    }
    side = (size_t)asked;
    slab = side / (size_t)ranks;
    const size_t cells = slab * side * side;
    fftw_complex* wave = fftw_alloc_complex(3 * cells);
    if (wave == NULL) {
        perror("fft");
        return EXIT_FAILURE;
    }
    fftw_complex* field = wave + cells;
    const int sides[] = {(int)side, (int)side};
    const int plane = (int)(side * side);
    const int columns = (int)(slab * side);
    fftw_plan planes = fftw_plan_many_dft(2, sides, (int)slab, wave, NULL, 1, plane, field, NULL, 1,
                                          plane, FFTW_FORWARD, FFTW_ESTIMATE);
    fftw_plan lines = fftw_plan_many_dft(1, sides, columns, field, NULL, columns, 1, field, NULL,
                                         columns, 1, FFTW_FORWARD, FFTW_ESTIMATE);
    fill_with_wave(wave);

    double start = 0;
    for (int repeat = -1; repeat < REPEATS; repeat++) {
        start = repeat == 0 ? MPI_Wtime() : start;
        fftw_execute(planes);
        transpose(field, field + cells);
        fftw_execute(lines);
    }
    const double each = (MPI_Wtime() - start) / REPEATS;
    const double error = largest_error(field);
    if (rank == 0 && error < 1e-12)
        printf("{\"test\": \"fft\", \"side\": %zu, \"mean_us\": %.0f, \"error\": %.1e}\n", side,
               each * 1e6, error);
    else if (rank == 0)
        (void)fprintf(stderr, "fft: the spectrum is wrong by %g\n", error);
    (void)fflush(stdout);
    fftw_destroy_plan(planes);
    fftw_destroy_plan(lines);
    fftw_free(wave);
    MPI_Finalize();
    return error < 1e-12 ? EXIT_SUCCESS : EXIT_FAILURE;
}
