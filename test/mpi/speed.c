/* What the speed rests on, without any timing. */
#include "check.h"

#include <dirent.h>
#include <dlfcn.h>

static void exchange(int bytes, int times) {
    static unsigned char* buffers[2];
    if (buffers[0] == NULL) {
        buffers[0] = pattern(8 << 20, rank);
        buffers[1] = zeros(8 << 20);
    }
    for (int i = 0; i < times; i++) {
        buffers[1][bytes / 2] = 0;
        MPI_Sendrecv(buffers[0], bytes, MPI_BYTE, rank ^ 1, 0, buffers[1], bytes, MPI_BYTE,
                     rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(is_pattern(buffers[1], (size_t)bytes, rank ^ 1));
}

/* Takes the pools past what an exchange can need, whichever rank comes first in it. */
static void warm_up(int bytes) {
    enum { DEPTH = 4 };
    unsigned char* data = zeros((size_t)bytes * 2 * DEPTH);
    MPI_Request requests[2 * DEPTH];
    MPI_Status statuses[2 * DEPTH];
    for (int receives_first = 0; receives_first < 2; receives_first++) {
        for (int i = 0; i < 2 * DEPTH; i++) {
            if ((i < DEPTH) == receives_first)
                MPI_Irecv(data + (size_t)i * (size_t)bytes, bytes, MPI_BYTE, rank ^ 1, 0, WORLD,
                          &requests[i]);
            else
                MPI_Isend(data + (size_t)i * (size_t)bytes, bytes, MPI_BYTE, rank ^ 1, 0, WORLD,
                          &requests[i]);
            if (i == DEPTH - 1)
                MPI_Barrier(WORLD);
        }
        MPI_Waitall(2 * DEPTH, requests, statuses);
    }
    free(data);
    exchange(bytes, 100);
}

/* The fast path is that of messages up to the eager limit. For longer ones, pools still grow now
 * and then, as the timing varies. */
static void allocations(void) {
    enum { TIMES = 1000, EAGER_LIMIT = 16384 };
    static const int sizes[] = {8, 64, 512, 4096, EAGER_LIMIT, 32768, 262144};
    const volatile long* count = dlsym(RTLD_DEFAULT, "allocations");
    CHECK(count != NULL && *count > 100); /* the control: MPI_Init's were seen */
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        warm_up(sizes[i]);
        const long before = *count;
        exchange(sizes[i], TIMES);
        CHECK(*count - before <= (sizes[i] <= EAGER_LIMIT ? 0 : TIMES / 50));
        MPI_Barrier(WORLD); /* or the next size would arrive during the count */
    }
}

static int count_helpers(void) {
    int helpers = 0;
    DIR* threads = opendir("/proc/self/task");
    CHECK(threads != NULL);
    for (const struct dirent* entry = NULL; (entry = readdir(threads)) != NULL;) {
        char text[300];
        (void)snprintf(text, sizeof text, "/proc/self/task/%s/comm", entry->d_name);
        FILE* name = fopen(text, "r");
        if (name == NULL)
            continue;
        helpers += fgets(text, sizeof text, name) != NULL && strcmp(text, "secure-helper\n") == 0;
        (void)fclose(name);
    }
    closedir(threads);
    return helpers;
}

static void helpers(void) {
    for (int bytes = 300001; bytes < 8 << 20; bytes *= 3)
        exchange(bytes, 5);
    if (rank == 0)
        printf("%d helpers\n", count_helpers());
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"allocations", allocations}, {"helpers", helpers}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
