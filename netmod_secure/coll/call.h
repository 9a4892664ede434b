/* A collective call, on bytes that lie in one piece. Plain C, because the glue shares it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mpisecure_collective { MPISECURE_BCAST, MPISECURE_ALLGATHER, MPISECURE_ALLTOALL };

/* What every rank knows alike. */
struct mpisecure_shape {
    enum mpisecure_collective collective;
    size_t block; /* a broadcast's whole size; otherwise what goes from one rank to one */
    uint32_t ranks;
    bool in_place;
};

struct mpisecure_call {
    struct mpisecure_shape shape;
    uint32_t root;
    const void* outgoing; /* of an all-to-all alone */
    void* incoming;       /* with this rank's own block in its place already */
};
