/* Ranks keep step outside MPI, through files in the current folder. */
#pragma once

#include "check.h"

#include <unistd.h>

static inline void make_file(const char* name) {
    FILE* file = fopen(name, "w");
    CHECK(file != NULL && fclose(file) == 0);
}

static inline void stay_away_until(const char* name) {
    while (unlink(name) != 0)
        usleep(1000);
}
