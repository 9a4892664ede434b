/* The build includes this first in MPICH's bindings of the one-sided calls, so that they call us
 * once they have checked their arguments. */
#pragma once

#include <mpiimpl.h>

/* With a null `request`, the call has none. */
int MPIDI_SECURE_put(const void* origin, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPIR_Win* win, MPIR_Request** request);
int MPIDI_SECURE_get(void* result, MPI_Aint count, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                     MPIR_Win* win, MPIR_Request** request);
int MPIDI_SECURE_accumulate(const void* origin, MPI_Aint count, MPI_Datatype type, int rank,
                            MPI_Aint displacement, MPI_Aint target_count, MPI_Datatype target_type,
                            MPI_Op op, MPIR_Win* win, MPIR_Request** request);
int MPIDI_SECURE_get_accumulate(const void* origin, MPI_Aint count, MPI_Datatype type, void* result,
                                MPI_Aint result_count, MPI_Datatype result_type, int rank,
                                MPI_Aint displacement, MPI_Aint target_count,
                                MPI_Datatype target_type, MPI_Op op, MPIR_Win* win,
                                MPIR_Request** request);
int MPIDI_SECURE_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank,
                              MPI_Aint displacement, MPI_Op op, MPIR_Win* win);
int MPIDI_SECURE_compare_and_swap(const void* origin, const void* compare, void* result,
                                  MPI_Datatype type, int rank, MPI_Aint displacement,
                                  MPIR_Win* win);

int MPIDI_SECURE_win_fence(int assertions, MPIR_Win* win);
int MPIDI_SECURE_win_post(MPIR_Group* group, int assertions, MPIR_Win* win);
int MPIDI_SECURE_win_start(MPIR_Group* group, int assertions, MPIR_Win* win);
int MPIDI_SECURE_win_complete(MPIR_Win* win);
/* With a null `has_ended`, it waits. */
int MPIDI_SECURE_win_test(MPIR_Win* win, int* has_ended);
/* In these three, MPI_ANY_SOURCE stands for all ranks. */
int MPIDI_SECURE_win_lock(int kind, int rank, int assertions, MPIR_Win* win);
int MPIDI_SECURE_win_unlock(int rank, MPIR_Win* win);
int MPIDI_SECURE_win_flush(int rank, MPIR_Win* win, bool is_local);
int MPIDI_SECURE_win_sync(MPIR_Win* win);
int MPIDI_SECURE_win_shared_query(MPIR_Win* win, int rank, MPI_Aint* size, int* unit, void* base);

#define MPID_Put(...) MPIDI_SECURE_put(__VA_ARGS__, NULL)
#define MPID_Rput MPIDI_SECURE_put
#define MPID_Get(...) MPIDI_SECURE_get(__VA_ARGS__, NULL)
#define MPID_Rget MPIDI_SECURE_get
#define MPID_Accumulate(...) MPIDI_SECURE_accumulate(__VA_ARGS__, NULL)
#define MPID_Raccumulate MPIDI_SECURE_accumulate
#define MPID_Get_accumulate(...) MPIDI_SECURE_get_accumulate(__VA_ARGS__, NULL)
#define MPID_Rget_accumulate MPIDI_SECURE_get_accumulate
#define MPID_Fetch_and_op MPIDI_SECURE_fetch_and_op
#define MPID_Compare_and_swap MPIDI_SECURE_compare_and_swap
#define MPID_Win_fence MPIDI_SECURE_win_fence
#define MPID_Win_post MPIDI_SECURE_win_post
#define MPID_Win_start MPIDI_SECURE_win_start
#define MPID_Win_complete MPIDI_SECURE_win_complete
#define MPID_Win_wait(win) MPIDI_SECURE_win_test(win, NULL)
#define MPID_Win_test MPIDI_SECURE_win_test
#define MPID_Win_lock MPIDI_SECURE_win_lock
#define MPID_Win_lock_all(...) MPIDI_SECURE_win_lock(MPI_LOCK_SHARED, MPI_ANY_SOURCE, __VA_ARGS__)
#define MPID_Win_unlock MPIDI_SECURE_win_unlock
#define MPID_Win_unlock_all(win) MPIDI_SECURE_win_unlock(MPI_ANY_SOURCE, win)
#define MPID_Win_flush(rank, win) MPIDI_SECURE_win_flush(rank, win, false)
#define MPID_Win_flush_all(win) MPIDI_SECURE_win_flush(MPI_ANY_SOURCE, win, false)
#define MPID_Win_flush_local(rank, win) MPIDI_SECURE_win_flush(rank, win, true)
#define MPID_Win_flush_local_all(win) MPIDI_SECURE_win_flush(MPI_ANY_SOURCE, win, true)
#define MPID_Win_sync MPIDI_SECURE_win_sync
#define MPID_Win_shared_query MPIDI_SECURE_win_shared_query
