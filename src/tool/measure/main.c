/* mpiexec -n RANKS measure SECONDS {TEST SIZE}...
 * Rank 0 prints one JSON object a line. doc/performance.md describes the tests. */
#include "measure.h"

/* The first line of the version, and MPICH's device line if there is one. */
static void print_library(void) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    for (char* letter = version; *letter != '\0'; letter++)
        if (*letter == '"' || *letter == '\\' || *letter == '\t')
            *letter = ' ';
    const char* device = strstr(version, "MPICH Device: ");
    device = device != NULL ? strchr(device, ':') + 1 : "";
    printf("{\"library\": \"%.*s%.*s\"}\n", (int)strcspn(version, "\n"), version,
           (int)strcspn(device, "\n"), device);
}

int main(int argc, char** argv) {
    int rank = 0;
    int size = 0;
    int level = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size % 2 != 0)
        stop("it needs pairs of ranks, and the mpiexec of the MPI that it was built with");
    if (argc % 2 != 0)
        stop("usage: measure SECONDS {TEST SIZE}...");
    if (rank == 0)
        print_library();
    /* Rank 0 alone makes the first connection, so that a firewall on rank 1's host shows. */
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD);
    else if (rank == 1)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 2; i < argc; i += 2) {
        const long amount = strtol(argv[i + 1], NULL, 10);
        if (amount < 0 || amount > 1 << 30)
            stop("a size must be from 0 to 1 GiB");
        const struct request request = {argv[i], rank, (int)amount, strtod(argv[1], NULL)};
        if (!measure_pairs(&request) && !measure_overlap(&request) && !measure_matching(&request) &&
            !measure_interference(&request) && !measure_collectives(&request) &&
            !measure_one_sided(&request))
            stop("there is no such test");
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
