/* Prints a setting as MPI_T reads it, writes another value, and starts a session with that.
 * With a third argument, MPI_T is finalized before the session starts. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
    int provided = 0;
    int index = 0;
    int count = 0;
    char value[1024] = "";
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    if (argc < 3 || MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) != MPI_SUCCESS ||
        MPI_T_cvar_get_index(argv[1], &index) != MPI_SUCCESS ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) != MPI_SUCCESS ||
        MPI_T_cvar_read(handle, value) != MPI_SUCCESS ||
        MPI_T_cvar_write(handle, argv[2]) != MPI_SUCCESS)
        return 1;
    printf("it was %s\n", value);
    if (argc > 3)
        MPI_T_finalize();

    MPI_Session session = MPI_SESSION_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    return argc > 3 ? 0 : MPI_T_finalize();
}
