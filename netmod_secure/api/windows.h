/* The core's windows, for the C glue. protocol/rma/window.h gives the rules. */
#pragma once

#include "protocol/rma/types.h"

#ifdef __cplusplus
extern "C" {
#endif

struct mpisecure_window;

/* A rule that the program has broken. It lasts until the next such result. */
struct mpisecure_misuse {
    bool is_out_of_range; /* or else out of its epoch */
    const char* text;
};

/* Whether the ranks of a host may map each other's parts of any window that MPI allocates. */
bool mpisecure_may_map_windows(void);

/* The file in memory that holds those parts. */
struct mpisecure_segment {
    uint64_t size;
    uint32_t process;
    int descriptor;
    uint64_t token;
};
size_t mpisecure_segment_size(const struct mpisecure_part* parts, size_t count);
/* Both give a descriptor, or -1. The first fills in all but the size. */
int mpisecure_make_segment(struct mpisecure_segment* segment);
int mpisecure_open_segment(const struct mpisecure_segment* segment);

/* `comm` is for the upcalls. */
struct mpisecure_window* mpisecure_make_window(const struct mpisecure_window_shape* shape,
                                               void* comm);
void mpisecure_set_extents(struct mpisecure_window* window, const struct mpisecure_extent* extents,
                           size_t count);
/* Null if that rank's part is not mapped. */
void* mpisecure_find_part(struct mpisecure_window* window, uint32_t rank,
                          struct mpisecure_extent* extent);
void mpisecure_attach(struct mpisecure_window* window, const void* base, size_t size);
void mpisecure_detach(struct mpisecure_window* window, const void* base);
void mpisecure_free_window(struct mpisecure_window* window);

/* False if it has done nothing, and the call has to take the general way. */
bool mpisecure_try_access(struct mpisecure_window* window,
                          const struct mpisecure_plain_access* access);

/* The rest give null, unless they are misused. MPISECURE_ANY stands for all ranks. */
const struct mpisecure_misuse* mpisecure_close_window(struct mpisecure_window* window);
const struct mpisecure_misuse*
mpisecure_access_window(struct mpisecure_window* window, const struct mpisecure_access* access,
                        const struct mpisecure_completion* completion);
const struct mpisecure_misuse* mpisecure_fence(struct mpisecure_window* window, bool opens_epoch);
const struct mpisecure_misuse* mpisecure_begin_exposure(struct mpisecure_window* window,
                                                        const uint32_t* ranks, size_t count,
                                                        bool is_checked);
const struct mpisecure_misuse* mpisecure_begin_access(struct mpisecure_window* window,
                                                      const uint32_t* ranks, size_t count,
                                                      bool is_checked);
const struct mpisecure_misuse* mpisecure_end_access(struct mpisecure_window* window);
/* With a null `has_ended`, it waits. */
const struct mpisecure_misuse* mpisecure_end_exposure(struct mpisecure_window* window,
                                                      int* has_ended);
const struct mpisecure_misuse* mpisecure_lock_window(struct mpisecure_window* window, int rank,
                                                     enum mpisecure_lock kind);
const struct mpisecure_misuse* mpisecure_unlock_window(struct mpisecure_window* window, int rank);
const struct mpisecure_misuse* mpisecure_flush(struct mpisecure_window* window, int rank,
                                               bool is_local);
const struct mpisecure_misuse* mpisecure_sync(struct mpisecure_window* window);

#ifdef __cplusplus
}
#endif
