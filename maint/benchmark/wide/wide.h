/* The wide run's tests in C, for two ranks. It is plain MPI, so it builds with any MPI. */
#pragma once

#include "../../../src/tool/measure/measure.h"

enum { IN_A_ROW = 64 }; /* messages */

struct state {
    int rank;
    int other;
    int bytes; /* of a message or a block; a multiple of 8 */
    int doubles;
    /* Each has room for BURST messages. */
    char* outgoing;
    char* incoming;
    /* What a test may make. Each is freed after it. */
    MPI_Request requests[2];
    MPI_Datatype type;
    MPI_Comm comm;
    MPI_File file;
};

struct test {
    const char* name;
    void (*step)(struct state*); /* what is timed */
    void (*prepare)(struct state*);
};

/* Each ends with an entry that has no name. */
extern const struct test message_tests[];
extern const struct test collective_tests[];
extern const struct test object_tests[];

void start_and_wait(struct state* state);
