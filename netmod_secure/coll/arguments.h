/* The arguments of a collective call. Plain C, because the glue shares it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mpisecure_collective {
    MPISECURE_BARRIER,
    MPISECURE_BCAST,
    MPISECURE_ALLGATHER,
    MPISECURE_ALLTOALL,
    MPISECURE_GATHER,
    MPISECURE_SCATTER,
    MPISECURE_REDUCE,
    MPISECURE_ALLREDUCE,
    MPISECURE_SCAN,
    MPISECURE_EXSCAN,
    MPISECURE_REDUCE_SCATTER, /* which never blocks */
};

struct mpisecure_type {
    int handle;
    size_t size;
    ptrdiff_t extent;
    /* If so, the data of any number of elements is in one piece, this far from their address. */
    bool contiguous;
    ptrdiff_t lower_bound;
};

/* Blocks of `count` elements, one after the other. In a v-form, the arrays place them instead. */
struct mpisecure_buffer {
    void* address;
    struct mpisecure_type type;
    size_t count;
    const ptrdiff_t* counts;
    const ptrdiff_t* displacements;
};

struct mpisecure_arguments {
    /* Every rank gives these alike. */
    enum mpisecure_collective collective;
    bool varying; /* a v-form */
    size_t block; /* bytes from one rank to one; in a v-form the mean, if all ranks know it */
    uint32_t root;
    int operation; /* a commutative one */
    bool operation_is_programs;

    /* A buffer that this rank does not use is all zeros. A broadcast uses only `incoming`, and so
     * does an allgather, where the rank's own block is in its place already. */
    struct mpisecure_buffer outgoing;
    struct mpisecure_buffer incoming;
    bool in_place;
};
