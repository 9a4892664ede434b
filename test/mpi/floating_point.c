/* MPI's own arithmetic must not spring the program's traps, as gfortran -ffpe-trap sets them. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "check.h"

#include <fenv.h>

enum { FAULTS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW };

/* On one core, the others' yields then lose whole time slices to rank 0. */
static void keep_others_waiting(void) {
    for (const double until = MPI_Wtime() + 0.15; rank == 0 && MPI_Wtime() < until;) {
    }
    MPI_Barrier(WORLD);
}

static void exchange(void) {
    for (int bytes = 1; bytes <= 1 << 24; bytes *= 64) {
        unsigned char* data = pattern((size_t)bytes, rank);
        const int left = (rank + size - 1) % size;
        keep_others_waiting();
        MPI_Sendrecv_replace(data, bytes, MPI_BYTE, (rank + 1) % size, 0, left, 0, WORLD,
                             MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, (size_t)bytes, left));
        MPI_Allreduce(MPI_IN_PLACE, data, bytes, MPI_BYTE, MPI_BOR, WORLD);
        free(data);
    }
}

static void underflow(void) {
    volatile double tiny = 1e-300;
    tiny = tiny * tiny;
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"exchange", exchange}, {"underflow", underflow}};
    feenableexcept(FAULTS);
    const int status = run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
    CHECK(fegetexcept() == FAULTS && fetestexcept(FAULTS) == 0);
    return status;
}
