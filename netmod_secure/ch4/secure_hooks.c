/* Events that need nothing of us: we keep no state in these objects and register no memory. */
#include "secure_impl.h"

#include <secure_noinline.h>

int MPIDI_SECURE_post_init(void) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_comm_set_hints(MPIR_Comm* comm_ptr, MPIR_Info* info) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_comm_commit_post_hook(MPIR_Comm* comm) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_create_hook(MPIR_Win* win) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_allocate_hook(MPIR_Win* win) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_allocate_shared_hook(MPIR_Win* win) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_create_dynamic_hook(MPIR_Win* win) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_attach_hook(MPIR_Win* win, void* base, MPI_Aint size) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_detach_hook(MPIR_Win* win, const void* base) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_free_hook(MPIR_Win* win) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_type_commit_hook(MPIR_Datatype* datatype_p) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_type_free_hook(MPIR_Datatype* datatype_p) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_op_commit_hook(MPIR_Op* op_p) {
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_op_free_hook(MPIR_Op* op_p) {
    return MPI_SUCCESS;
}
