/* Each one-sided call behind one signature, for the tests of errors. */
#pragma once

#include "one_sided.h"

/* The calls that take a request need a passive epoch. The last two move one long. */
enum call {
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    RPUT,
    RGET,
    RACCUMULATE,
    RGET_ACCUMULATE,
    FETCH_AND_OP,
    COMPARE_AND_SWAP,
    CALLS
};

/* At the origin the data is contiguous longs. */
struct access {
    const long* sent;
    long* fetched;
    int target;
    MPI_Aint at;
    int count;
    MPI_Datatype type;
};

static inline bool takes_request(enum call call) {
    return call >= RPUT && call <= RGET_ACCUMULATE;
}

static inline bool can_make(enum call call, struct access access) {
    return call < FETCH_AND_OP || (access.count == 1 && access.type == MPI_LONG);
}

/* Returns the error's class. Accumulates replace. */
static inline int issue(enum call call, struct access access, MPI_Win win, MPI_Request* request) {
    int bytes = 0;
    MPI_Type_size(access.type, &bytes);
    const int length = access.count * (bytes / (int)sizeof(long));
#define SENT access.sent, length, MPI_LONG
#define FETCHED access.fetched, length, MPI_LONG
#define REMOTE access.target, access.at, access.count, access.type
    switch (call) {
    case PUT:
        return class_of(MPI_Put(SENT, REMOTE, win));
    case GET:
        return class_of(MPI_Get(FETCHED, REMOTE, win));
    case ACCUMULATE:
        return class_of(MPI_Accumulate(SENT, REMOTE, MPI_REPLACE, win));
    case GET_ACCUMULATE:
        return class_of(MPI_Get_accumulate(SENT, FETCHED, REMOTE, MPI_REPLACE, win));
    case RPUT:
        return class_of(MPI_Rput(SENT, REMOTE, win, request));
    case RGET:
        return class_of(MPI_Rget(FETCHED, REMOTE, win, request));
    case RACCUMULATE:
        return class_of(MPI_Raccumulate(SENT, REMOTE, MPI_REPLACE, win, request));
    case RGET_ACCUMULATE:
        return class_of(MPI_Rget_accumulate(SENT, FETCHED, REMOTE, MPI_REPLACE, win, request));
    case FETCH_AND_OP:
        return class_of(MPI_Fetch_and_op(access.sent, access.fetched, MPI_LONG, access.target,
                                         access.at, MPI_REPLACE, win));
    default:
        return class_of(MPI_Compare_and_swap(access.sent, access.sent + 1, access.fetched, MPI_LONG,
                                             access.target, access.at, win));
    }
#undef SENT
#undef FETCHED
#undef REMOTE
}
