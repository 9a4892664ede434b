/* All that the core knows of MPI. Plain C, because the glue shares it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MPISECURE_ANY = -1 };

struct mpisecure_envelope {
    uint32_t context;
    int32_t source; /* the sender's rank in the communicator */
    int32_t tag;
    uint8_t marks; /* delivered with the message, but not matched on */
};

/* A message's bytes: at `address`, or else packed and unpacked through `layout`. */
struct mpisecure_data {
    void* address;
    size_t size;
    void* layout;
};

/* Whether a small message may wait, to share a record with those that follow it. */
enum mpisecure_gather {
    MPISECURE_ALONE,
    MPISECURE_UNTIL_WAIT, /* until the program waits for it */
    MPISECURE_IN_A_ROW,   /* its send blocks, so only if many have come just before it */
};

/* What became of a small message. */
enum mpisecure_sent {
    MPISECURE_NOT_SENT,
    MPISECURE_SENT,
    MPISECURE_GATHERED, /* copied, to share a record with those that follow */
};

/* How far the ranks have come in ending MPI together. */
enum mpisecure_shutdown {
    MPISECURE_ARRIVING, /* some may have yet to call MPI_Finalize */
    MPISECURE_DRAINING, /* all have, and records may be under way */
    MPISECURE_ENDED,
    MPISECURE_STAYS, /* some rank still needs MPI, so it ends in none */
};

enum mpisecure_outcome {
    MPISECURE_DONE,
    MPISECURE_CANCELLED,
    MPISECURE_TRUNCATED,
    MPISECURE_MISMATCHED, /* the message ended inside an element of the layout */
    MPISECURE_REFUSED,    /* a one-sided operation has left its target's window */
};

struct mpisecure_status {
    enum mpisecure_outcome outcome;
    struct mpisecure_envelope envelope;
    size_t sent;
    size_t received;
};

/* When an operation reports its end, and releases its layout. */
enum mpisecure_when {
    MPISECURE_AFTER_POLL, /* in one of the program's calls, where it may call the core again */
    MPISECURE_IN_LINE,    /* the same, but perhaps inside the core, which it must not call */
    MPISECURE_ANYWHERE,   /* that, or on the progress thread */
};

/* How every operation reports its end: by one call of `done`, unless that is null. A send's
 * status has only its outcome. */
struct mpisecure_completion {
    void (*done)(void* context, const struct mpisecure_status* status);
    void* context;
    enum mpisecure_when when;
};
