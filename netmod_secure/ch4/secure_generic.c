/* Calls that ch4's generic code serves, through active messages. */
#include "secure_impl.h"

#include <secure_noinline.h>

int MPIDI_SECURE_mpi_psend_init(const void* buf, int partitions, MPI_Aint count,
                                MPI_Datatype datatype, int rank, int tag, MPIR_Comm* comm,
                                MPIR_Info* info, MPIDI_av_entry_t* av, MPIR_Request** req_p) {
    return MPIDIG_mpi_psend_init(buf, partitions, count, datatype, rank, tag, comm, info, req_p);
}

int MPIDI_SECURE_mpi_precv_init(void* buf, int partitions, MPI_Aint count, MPI_Datatype datatype,
                                int rank, int tag, MPIR_Comm* comm, MPIR_Info* info,
                                MPIDI_av_entry_t* av, MPIR_Request** req_p) {
    /* ch4 takes the count as an int, so a larger partition becomes one element. */
    if (count <= INT_MAX)
        return MPIDIG_mpi_precv_init(buf, partitions, (int)count, datatype, rank, tag, comm, info,
                                     req_p);
    MPI_Datatype partition = MPI_DATATYPE_NULL;
    MPIDI_SECURE_check(MPIR_Type_contiguous_large_impl(count, datatype, &partition));
    MPIDI_SECURE_check(MPIR_Type_commit_impl(&partition));
    const int mpi_errno =
        MPIDIG_mpi_precv_init(buf, partitions, 1, partition, rank, tag, comm, info, req_p);
    MPIR_Type_free_impl(&partition);
    return mpi_errno;
}

void* MPIDI_SECURE_mpi_alloc_mem(MPI_Aint size, MPIR_Info* info) {
    return MPIDIG_mpi_alloc_mem(size, info);
}

int MPIDI_SECURE_mpi_free_mem(void* ptr) {
    return MPIDIG_mpi_free_mem(ptr);
}

int MPIDI_SECURE_mpi_win_set_info(MPIR_Win* win, MPIR_Info* info) {
    return MPIDIG_mpi_win_set_info(win, info);
}

int MPIDI_SECURE_mpi_win_get_info(MPIR_Win* win, MPIR_Info** info_p) {
    return MPIDIG_mpi_win_get_info(win, info_p);
}

int MPIDI_SECURE_mpi_win_free(MPIR_Win** win_p) {
    return MPIDIG_mpi_win_free(win_p);
}

int MPIDI_SECURE_mpi_win_create(void* base, MPI_Aint length, int disp_unit, MPIR_Info* info,
                                MPIR_Comm* comm_ptr, MPIR_Win** win_p) {
    return MPIDIG_mpi_win_create(base, length, disp_unit, info, comm_ptr, win_p);
}

int MPIDI_SECURE_mpi_win_attach(MPIR_Win* win, void* base, MPI_Aint size) {
    return MPIDIG_mpi_win_attach(win, base, size);
}

int MPIDI_SECURE_mpi_win_allocate_shared(MPI_Aint size, int disp_unit, MPIR_Info* info,
                                         MPIR_Comm* comm_ptr, void** baseptr_p, MPIR_Win** win_p) {
    return MPIDIG_mpi_win_allocate_shared(size, disp_unit, info, comm_ptr, baseptr_p, win_p);
}

int MPIDI_SECURE_mpi_win_detach(MPIR_Win* win, const void* base) {
    return MPIDIG_mpi_win_detach(win, base);
}

int MPIDI_SECURE_mpi_win_allocate(MPI_Aint size, int disp_unit, MPIR_Info* info, MPIR_Comm* comm,
                                  void* baseptr, MPIR_Win** win_p) {
    return MPIDIG_mpi_win_allocate(size, disp_unit, info, comm, baseptr, win_p);
}

int MPIDI_SECURE_mpi_win_create_dynamic(MPIR_Info* info, MPIR_Comm* comm, MPIR_Win** win_p) {
    return MPIDIG_mpi_win_create_dynamic(info, comm, win_p);
}
