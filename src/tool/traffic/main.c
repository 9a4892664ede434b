/* mpiexec -hosts ... mpisecure-traffic SECONDS */
#include "traffic.h"

#include <inttypes.h>

int rank;
int ranks;

int main(int argc, char** argv) {
    static struct histogram latencies;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    const double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (seconds <= 0 || ranks < 2) {
        (void)fprintf(stderr, "mpisecure check --thorough starts this program\n");
        MPI_Abort(WORLD, EXIT_FAILURE);
    }
    measure_all_pairs(seconds * 2 / 3, &latencies);
    mix_traffic(seconds / 3);

    uint64_t total = 0;
    MPI_Reduce(&checked_bytes, &total, 1, MPI_UINT64_T, MPI_SUM, 0, WORLD);
    if (rank == 0)
        printf("{\"checked_bytes\": %" PRIu64 ", \"latency\": ", total);
    print_all_times(&latencies);
    if (rank == 0)
        printf("}\n");
    MPI_Finalize();
    return EXIT_SUCCESS;
}
