/* The callbacks of a generalized request that carries no data. */
#pragma once

#include <mpi.h>

static inline int query(void* state, MPI_Status* status) {
    (void)state;
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static inline int release(void* state) {
    (void)state;
    return MPI_SUCCESS;
}

static inline int cancel(void* state, int complete) {
    (void)complete;
    return release(state);
}
