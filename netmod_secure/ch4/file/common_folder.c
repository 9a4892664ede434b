/* MPI_Comm_split_type with MPICH's hint nbhd_common_dirname. */
#include "file.h"

/* Keeps the ranks together if all see a file that the first one makes, and else splits them by
 * node. MPICH calls it without its lock. */
int MPIR_Comm_split_filesystem(MPI_Comm comm, int key, const char* folder, MPI_Comm* split) {
    TAKE_MPI_LOCK();
    MPIR_Comm* whole = NULL;
    MPIR_Comm_get_ptr(comm, whole);
    MPIR_Assertp(whole != NULL);
    char path[PATH_MAX] = "";
    if (whole->rank == 0) {
        (void)snprintf(path, sizeof path, "%s/.commonfstest.XXXXXX", folder);
        const int descriptor = mkstemp(path);
        if (descriptor >= 0)
            close(descriptor);
        else
            path[0] = '\0';
    }
    MPIR_Errflag_t failed = MPIR_ERR_NONE;
    MPIDI_SECURE_check(MPIR_Bcast(path, sizeof path, MPI_CHAR, 0, whole, &failed));
    int seen = access(path, F_OK) == 0;
    MPIDI_SECURE_check(MPIR_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT, MPI_MIN, whole, &failed));
    if (whole->rank == 0)
        (void)unlink(path);

    MPIR_Comm* part = NULL;
    const int error = seen ? MPIR_Comm_split_impl(whole, 0, key, &part)
                           : MPIR_Comm_split_type_by_node(whole, key, &part);
    *split = error == MPI_SUCCESS ? part->handle : MPI_COMM_NULL;
    DROP_MPI_LOCK();
    return error;
}
