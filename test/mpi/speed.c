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

/* Pools still grow now and then, as the timing varies. */
static void allocations(void) {
    enum { TIMES = 300 };
    const volatile long* count = dlsym(RTLD_DEFAULT, "allocations");
    CHECK(count != NULL && *count > 100); /* the control: MPI_Init's were seen */
    for (int bytes = 8; bytes <= 1 << 18; bytes *= 8) {
        exchange(bytes, TIMES / 5);
        const long before = *count;
        exchange(bytes, TIMES);
        CHECK(*count - before < TIMES / 10);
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
