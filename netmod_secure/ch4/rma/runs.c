/* Derived datatypes as runs and strides. MPICH's walk through a datatype costs more than copying
 * its data, so the runs of the latest few types are kept. */
#include "rma.h"

#include <dataloop_internal.h>

/* A type with more runs is walked through anew each time, a few runs at once. */
enum { TYPES_KEPT = 16, MOST_RUNS_KEPT = 16384, RUNS_AT_ONCE = 28 };

struct runs {
    size_t count;
    size_t room;
    struct mpisecure_run* all;
};

/* The runs of one item. There are none if there would be too many. */
struct listed_type {
    MPI_Datatype type;
    int users;
    struct runs runs;
};

/* What the core has as a layout. */
struct walk {
    struct listed_type* listed;
    MPIR_Segment* segment; /* if that has no runs; it holds the type */
    MPI_Aint items_left;
    uint64_t extent;
    uint64_t item_at;
    size_t next_run;
    struct mpisecure_run latest[RUNS_AT_ONCE];
};

static struct listed_type* kept[TYPES_KEPT];

/* Makes one block part of the last run, if it goes on from there. */
static inline bool extend(struct mpisecure_run* last, uint64_t offset, uint64_t length) {
    if (last->count == 1 && offset == last->offset + last->length) {
        last->length += length;
        return true;
    }
    if (length != last->length ||
        (last->count != 1 && offset != last->offset + last->count * last->stride))
        return false;
    last->stride = last->count == 1 ? offset - last->offset : last->stride;
    last->count++;
    return true;
}

/* True if there is no room for another. */
static inline bool append(struct runs* runs, uint64_t offset, uint64_t length, uint64_t count,
                          uint64_t stride) {
    if (stride == length) {
        length *= count;
        count = 1;
    }
    if (length * count != 0 &&
        (runs->count == 0 || count != 1 || !extend(&runs->all[runs->count - 1], offset, length)))
        runs->all[runs->count++] = (struct mpisecure_run){offset, length, count, stride};
    return runs->count == runs->room;
}

/* These two are MPICH's callbacks. A result of 1 stops it. */
/* NOLINTBEGIN(readability-non-const-parameter) */
static int add_blocks(MPI_Aint* elements, MPI_Aint count, MPI_Aint length, MPI_Aint stride,
                      MPI_Datatype element, MPI_Aint offset, void* buffer, void* runs) {
    return append(runs, (uint64_t)offset,
                  (uint64_t)(length * MPIR_Datatype_get_basic_size(element)), (uint64_t)count,
                  (uint64_t)stride);
}

static int add_block(MPI_Aint* elements, MPI_Datatype element, MPI_Aint offset, void* buffer,
                     void* runs) {
    return append(runs, (uint64_t)offset,
                  (uint64_t)(*elements * MPIR_Datatype_get_basic_size(element)), 1, 0);
}
/* NOLINTEND(readability-non-const-parameter) */

static void list_runs(MPIR_Segment* segment, struct runs* runs) {
    MPI_Aint end = MPIR_SEGMENT_IGNORE_LAST;
    MPII_Segment_manipulate(segment, segment->stream_off, &end, add_block, add_blocks, NULL, NULL,
                            NULL, runs);
}

static MPIR_Segment* make_segment(MPI_Aint count, MPI_Datatype type) {
    MPIR_Segment* segment = MPIR_Segment_alloc(NULL, count, type);
    if (segment == NULL)
        mpisecure_out_of_memory();
    return segment;
}

static struct listed_type* list_type(MPI_Datatype type, MPI_Aint size) {
    enum { GROWTH = 8 };
    struct runs runs = {0, 0, NULL};
    MPIR_Segment* segment = make_segment(1, type);
    while (segment->stream_off != size && runs.room < MOST_RUNS_KEPT) {
        runs.room = MPL_MAX(GROWTH * runs.room, MOST_RUNS_KEPT / GROWTH / GROWTH / GROWTH);
        runs.all = MPL_realloc(runs.all, runs.room * sizeof *runs.all, MPL_MEM_RMA);
        if (runs.all == NULL)
            mpisecure_out_of_memory();
        list_runs(segment, &runs);
    }
    if (segment->stream_off != size) {
        MPL_free(runs.all);
        runs = (struct runs){0, 0, NULL};
    }
    MPIR_Segment_free(segment);
    struct listed_type* listed = MPIDI_SECURE_allocate(sizeof *listed);
    *listed = (struct listed_type){type, 1, runs};
    return listed;
}

static void let_go(struct listed_type** listed) {
    if (*listed != NULL && --(*listed)->users == 0) {
        MPL_free((*listed)->runs.all);
        MPL_free(*listed);
    }
    *listed = NULL;
}

static struct listed_type** place_of(MPI_Datatype type) {
    return &kept[(unsigned)type % TYPES_KEPT];
}

int MPIDI_SECURE_mpi_type_free_hook(MPIR_Datatype* datatype_p) {
    struct listed_type** place = place_of(datatype_p->handle);
    if (*place != NULL && (*place)->type == datatype_p->handle)
        let_go(place);
    return MPI_SUCCESS;
}

void MPIDI_SECURE_forget_runs(void) {
    for (size_t index = 0; index < TYPES_KEPT; index++)
        let_go(&kept[index]);
}

struct mpisecure_data data_as_runs(const void* buffer, MPI_Aint count, MPI_Datatype type) {
    const MPIR_Datatype* derived = NULL;
    if (count != 0 && !HANDLE_IS_BUILTIN(type))
        MPIR_Datatype_get_ptr(type, derived);
    if (derived == NULL || derived->size == 0 || derived->is_contig)
        return MPIDI_SECURE_data_of(buffer, count, type);
    struct listed_type** place = place_of(type);
    if (*place == NULL || (*place)->type != type) {
        let_go(place);
        *place = list_type(type, derived->size);
    }
    struct walk* walk = MPIDI_SECURE_allocate(sizeof *walk);
    walk->listed = *place;
    walk->listed->users++;
    walk->segment = NULL;
    walk->items_left = count;
    walk->extent = (uint64_t)derived->extent;
    walk->item_at = walk->next_run = 0;
    if (walk->listed->runs.count == 0) {
        walk->segment = make_segment(count, type);
        MPIR_Datatype_add_ref_if_not_builtin(type);
    }
    return (struct mpisecure_data){(void*)buffer, (size_t)count * (size_t)derived->size, walk};
}

static void repeat_runs(struct walk* walk, struct runs* next) {
    const struct runs* item = &walk->listed->runs;
    if (item->count == 1 && item->all->count == 1) {
        append(next, item->all->offset, item->all->length, (uint64_t)walk->items_left,
               walk->extent);
        walk->items_left = 0;
    }
    for (bool is_full = false; walk->items_left != 0 && !is_full;) {
        const struct mpisecure_run* run = &item->all[walk->next_run];
        is_full = append(next, walk->item_at + run->offset, run->length, run->count, run->stride);
        if (++walk->next_run == item->count) {
            walk->next_run = 0;
            walk->item_at += walk->extent;
            walk->items_left--;
        }
    }
}

size_t mpisecure_upcall_next_runs(void* layout, const struct mpisecure_run** first) {
    struct walk* walk = layout;
    struct runs next = {0, RUNS_AT_ONCE, walk->latest};
    if (walk->segment != NULL) {
        list_runs(walk->segment, &next);
    } else if (walk->items_left == 1 && walk->item_at == 0 && walk->next_run == 0) {
        next = walk->listed->runs;
        walk->items_left = 0;
    } else {
        repeat_runs(walk, &next);
    }
    *first = next.all;
    return next.count;
}

void mpisecure_upcall_release_runs(void* layout) {
    struct walk* walk = layout;
    MPIR_Segment* segment = walk->segment;
    const MPI_Datatype type = walk->listed->type;
    let_go(&walk->listed);
    MPL_free(walk);
    if (segment != NULL) {
        MPIR_Segment_free(segment);
        MPIR_Datatype_release_if_not_builtin(type);
    }
}
