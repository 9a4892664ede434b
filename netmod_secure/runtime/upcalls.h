/* What the glue provides to the core. protocol/upcalls.h gives the rules for most. */
#pragma once

#include "bootstrap/upcalls.h"
#include "coll/arguments.h"
#include "protocol/rma/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Between these two, the program's other threads may call the core. The second takes what the first
 * gave, which is zero if there can be no such threads. */
int mpisecure_upcall_release_lock(void);
void mpisecure_upcall_retake_lock(int depth);
/* Calls mpisecure_leave_mpi with that lock held. */
void mpisecure_upcall_leave_mpi(void);

/* A setting's text as MPI_T now has it, or null. */
const char* mpisecure_upcall_setting(const char* name);

struct mpisecure_peer;
bool mpisecure_upcall_is_connected_to(struct mpisecure_peer* peer);

size_t mpisecure_upcall_pack(void* layout, size_t offset, void* output, size_t size);
size_t mpisecure_upcall_unpack(void* layout, size_t offset, const void* input, size_t size);
size_t mpisecure_upcall_next_runs(void* layout, const struct mpisecure_run** first);
void mpisecure_upcall_release(void* layout);
void mpisecure_upcall_release_runs(void* layout);
/* For a type that is not contiguous, and that the caller keeps alive. */
void* mpisecure_upcall_make_layout(void* address, size_t count, int type);
/* Applies an operation to packed elements. Other threads may call the core meanwhile. */
void mpisecure_upcall_combine(int operation, const struct mpisecure_type* type, const void* in,
                              void* in_out, size_t count);

/* Gives each rank's place in our world, and its node. False if some are of other worlds. */
bool mpisecure_upcall_members(void* comm, uint32_t* world_ranks, uint32_t* nodes);

size_t mpisecure_upcall_element_size(const struct mpisecure_effect* effect);
void mpisecure_upcall_accumulate(const struct mpisecure_effect* effect, const void* operand,
                                 void* elements, size_t size);
/* For a window's communicator. */
struct mpisecure_peer* mpisecure_upcall_peer(void* comm, uint32_t rank);
void mpisecure_upcall_window_barrier(void* comm);
void mpisecure_upcall_wait_a_round(void);

#ifdef __cplusplus
}
#endif
