/* Preloaded, it makes MPI_Bcast go wrong in the way that WRONG names. The model test must notice.
 */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int MPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    const char* wrong = getenv("WRONG");
    const int error = PMPI_Bcast(buffer, count, type, root, comm);
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_true_extent(type, &lower, &extent);
    if (wrong == NULL || count == 0 || extent == 0)
        return error;
    if (strcmp(wrong, "data") == 0)
        ((char*)buffer)[lower] ^= 1;
    if (strcmp(wrong, "guard") == 0)
        ((char*)buffer)[lower - 1] ^= 1;
    if (strcmp(wrong, "crash") == 0)
        (void)raise(SIGKILL);
    if (strcmp(wrong, "hang") == 0)
        pause();
    return strcmp(wrong, "error") == 0 ? MPI_ERR_OTHER : error;
}
