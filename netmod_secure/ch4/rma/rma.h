/* What the glue for one-sided calls shares. */
#pragma once

#include "api/windows.h"
#include "bindings.h"
#include "runtime/upcalls.h"
#include "secure_impl.h"

#include <secure_noinline.h>

#define CORE_OF(win) ((struct mpisecure_window*)(win)->dev.netmod.secure.state)
#define HINTS_OF(win) ((win)->dev.netmod.secure.hints)
/* ch4's own fields, which it leaves to us. */
#define SEGMENT_OF(win) ((win)->dev.am.mmap_addr)
#define SEGMENT_SIZE_OF(win) ((win)->dev.am.mmap_sz)

static inline int error_for(const struct mpisecure_misuse* misuse) {
    if (misuse == NULL)
        return MPI_SUCCESS;
    return MPIDI_SECURE_error(misuse->is_out_of_range ? MPI_ERR_RMA_RANGE : MPI_ERR_RMA_SYNC,
                              misuse->text);
}

/* The largest of each value, over the ranks. */
void agree_on_largest(int64_t* values, int count, MPIR_Comm* comm);
void gather_in_place(void* items, size_t item_size, MPIR_Comm* comm);

/* As MPIDI_SECURE_data_of, but its layout is for mpisecure_upcall_next_runs. */
struct mpisecure_data data_as_runs(const void* buffer, MPI_Aint count, MPI_Datatype type);

/* For an accumulate on items of that type, which is not empty. */
int describe_effect(MPI_Op op, MPI_Datatype type, struct mpisecure_effect* effect);

void make_hints(MPIR_Win* win, const MPIR_Info* given);
bool wants_pages_of_its_own(const MPIR_Win* win);
/* A power of two. */
size_t wanted_alignment(const MPIR_Win* win);

/* For an allocated or shared window. Every rank calls it. It gives the shape a base, or else a
 * segment and parts, which the caller frees. */
int find_memory(MPIR_Win* win, struct mpisecure_window_shape* shape);
void free_memory(MPIR_Win* win);
