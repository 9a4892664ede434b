/* The library's counters, through MPI_T. */
#pragma once

#include "check.h"

struct counter {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
};

static inline struct counter open_counter(const char* name, int kind) {
    struct counter counter;
    int provided = 0;
    int index = 0;
    int count = 0;
    CHECK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS);
    CHECK(MPI_T_pvar_get_index(name, kind, &index) == MPI_SUCCESS);
    MPI_T_pvar_session_create(&counter.session);
    MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count);
    if (kind == MPI_T_PVAR_CLASS_COUNTER)
        CHECK(MPI_T_pvar_start(counter.session, counter.handle) == MPI_SUCCESS);
    return counter;
}

static inline unsigned long long value_of(struct counter counter) {
    unsigned long long value = 0;
    CHECK(MPI_T_pvar_read(counter.session, counter.handle, &value) == MPI_SUCCESS);
    return value;
}
