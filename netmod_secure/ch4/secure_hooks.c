/* Events that need nothing of us: we keep no state in these objects and register no memory. */
#include "secure_impl.h"

#include <secure_noinline.h>

#define NOTHING_TO_DO(event, ...)                                                                  \
    int MPIDI_SECURE_##event(__VA_ARGS__) {                                                        \
        return MPI_SUCCESS;                                                                        \
    }

NOTHING_TO_DO(post_init, void)
NOTHING_TO_DO(comm_set_hints, MPIR_Comm* comm_ptr, MPIR_Info* info)
NOTHING_TO_DO(mpi_comm_commit_post_hook, MPIR_Comm* comm)
NOTHING_TO_DO(mpi_win_create_hook, MPIR_Win* win)
NOTHING_TO_DO(mpi_win_allocate_hook, MPIR_Win* win)
NOTHING_TO_DO(mpi_win_allocate_shared_hook, MPIR_Win* win)
NOTHING_TO_DO(mpi_win_create_dynamic_hook, MPIR_Win* win)
NOTHING_TO_DO(mpi_win_attach_hook, MPIR_Win* win, void* base, MPI_Aint size)
NOTHING_TO_DO(mpi_win_detach_hook, MPIR_Win* win, const void* base)
NOTHING_TO_DO(mpi_win_free_hook, MPIR_Win* win)
NOTHING_TO_DO(mpi_type_commit_hook, MPIR_Datatype* datatype_p)
NOTHING_TO_DO(mpi_op_commit_hook, MPIR_Op* op_p)
NOTHING_TO_DO(mpi_op_free_hook, MPIR_Op* op_p)
