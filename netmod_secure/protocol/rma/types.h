/* One-sided operations, as the glue describes them to the core. */
#pragma once

#include "protocol/types.h"

/* `count` blocks of `length` bytes, `stride` apart. Offsets and strides wrap, so either may stand
 * for a negative number. */
struct mpisecure_run {
    uint64_t offset;
    uint64_t length;
    uint64_t count;
    uint64_t stride;
};

/* All from MPISECURE_ACCUMULATE on are atomic for each element. */
enum mpisecure_action {
    MPISECURE_PUT,
    MPISECURE_GET,
    MPISECURE_ACCUMULATE,
    MPISECURE_FETCH,
    MPISECURE_FETCH_ACCUMULATE,
    MPISECURE_COMPARE_SWAP,
};

static inline bool mpisecure_has_result(uint8_t action) {
    return action != MPISECURE_PUT && action != MPISECURE_ACCUMULATE;
}

static inline bool mpisecure_has_operand(uint8_t action) {
    return action != MPISECURE_GET && action != MPISECURE_FETCH;
}

enum { MPISECURE_REPLACE = 0, MPISECURE_LARGEST_ELEMENT = 32 };

/* What is done to the bytes of a window. The last three are for atomic actions. */
struct mpisecure_effect {
    uint8_t action;    /* an mpisecure_action */
    uint8_t operation; /* MPISECURE_REPLACE, or the glue's number for it */
    uint16_t element;  /* the size of one, packed */
    uint32_t type;     /* the glue's number for its datatype */
};

/* Most calls: one run of `size` bytes on every side. A compare-and-swap's operand
 * is followed by what it expects. */
struct mpisecure_plain_access {
    struct mpisecure_effect effect;
    uint32_t rank;
    int64_t displacement;
    size_t size;
    const void* operand;
    void* result;
    bool has_request; /* so it must have ended when the call returns */
};

/* Any call. An operand may be shorter than the target, and a result longer. */
struct mpisecure_access {
    struct mpisecure_effect effect;
    struct mpisecure_data operand;
    struct mpisecure_data result;
    const void* expected; /* by a compare-and-swap */
    uint32_t rank;
    int64_t displacement;
    /* The last three count bytes from the displacement. */
    struct mpisecure_data target;
    int64_t lowest;
    uint64_t span;
};

enum mpisecure_lock {
    MPISECURE_SHARED,
    MPISECURE_EXCLUSIVE,
    MPISECURE_UNCHECKED, /* the program promises that no other lock conflicts */
};

struct mpisecure_extent {
    uint64_t size;
    uint64_t unit; /* of displacements */
};

/* One rank's share of the memory that the ranks of a host map together. */
struct mpisecure_part {
    uint32_t rank;
    bool may_map;
    bool begins_page;
    uint64_t size;
};

struct mpisecure_window_shape {
    uint16_t id; /* the same at each rank, and no other window's there */
    uint32_t rank;
    uint32_t size;
    bool is_dynamic;
    void* base;
    uint64_t length;
    /* If not null, zeroed shared memory that holds those parts, in place of `base`. */
    void* segment;
    const struct mpisecure_part* parts;
    size_t part_count;
};
