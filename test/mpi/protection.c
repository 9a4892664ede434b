/* Prints what a program learns of its protection, before and after MPI starts. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static void report(const char* when, MPI_T_cvar_handle handle) {
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(text, &length);
    const char* line = strstr(text, "MPICH Protection:");
    printf("%s, by version: %s", when, line != NULL ? strchr(line, '\t') + 1 : "none\n");
    if (handle != MPI_T_CVAR_HANDLE_NULL && MPI_T_cvar_read(handle, text) == MPI_SUCCESS)
        printf("%s, by MPI_T: %s\n", when, text);
}

int main(void) {
    int provided = 0;
    int index = 0;
    int count = 0;
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    report("first", handle);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    if (MPI_T_cvar_get_index("secure_protection", &index) == MPI_SUCCESS &&
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) == MPI_SUCCESS &&
        MPI_T_cvar_write(handle, "none") == MPI_SUCCESS)
        return 1;
    report("before", handle);
    MPI_Init(NULL, NULL);
    report("during", handle);
    MPI_Finalize();
    return MPI_T_finalize();
}
