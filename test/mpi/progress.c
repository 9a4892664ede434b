/* What goes on while a rank is outside MPI. That rank stays away until the others have finished,
 * which they say through a file. */
#include "check.h"

#include <dirent.h>
#include <fenv.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONG = 8 << 20, COUNT = 1 << 18 };

static int stage;

static const char* file_of(int writer) {
    static char name[64];
    (void)snprintf(name, sizeof name, "done-%d-%d", stage, writer);
    return name;
}

static void say_done(void) {
    FILE* file = fopen(file_of(rank), "w");
    CHECK(file != NULL && fclose(file) == 0);
}

/* With PATIENCE in tenths of a second, it gives up, which is for a control. */
static void stay_away_until_done(int other) {
    const char* patience = getenv("PATIENCE");
    for (long pauses = 0; access(file_of(other), F_OK) != 0; pauses++) {
        if (patience != NULL && pauses == 100 * strtol(patience, NULL, 10)) {
            puts("stalled");
            return;
        }
        usleep(1000);
    }
}

static void finish_without(int absent, MPI_Request* request) {
    for (int other = 0; rank == absent && other < size; other++)
        if (other != absent)
            stay_away_until_done(other);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    say_done();
    stage++;
}

/* The last two ranks have never talked, and the receiver does not know who will send. */
static void transfer(int absent, MPI_Datatype type, int count) {
    unsigned char* data = rank == size - 2 ? pattern(LONG, stage) : zeros(LONG);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == size - 2)
        MPI_Isend(data, count, type, size - 1, 0, WORLD, &request);
    if (rank == size - 1)
        MPI_Irecv(data, count, type, MPI_ANY_SOURCE, 0, WORLD, &request);
    finish_without(absent, &request);
    CHECK(rank != size - 1 || is_pattern(data, LONG, stage - 1));
    free(data);
}

static void sender_away(void) {
    transfer(size - 2, MPI_BYTE, LONG);
}

static void receiver_away(void) {
    transfer(size - 1, MPI_BYTE, LONG);
}

static void datatype(void) {
    MPI_Datatype swapped = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(2, 4, (int[]){4, 0}, MPI_BYTE, &swapped);
    MPI_Type_commit(&swapped);
    transfer(size - 2, swapped, LONG / 8);
    transfer(size - 1, swapped, LONG / 8);
    MPI_Type_free(&swapped);
}

static void expect_all(const int* values, int count, int expected) {
    for (int i = 0; i < count; i++)
        CHECK(values[i] == expected);
}

static void collectives_without(int absent, int count) {
    int* own = zeros((size_t)(size * count) * sizeof *own);
    int* all = zeros((size_t)(size * count) * sizeof *all);
    int* counts = zeros((size_t)size * sizeof *counts);
    for (int i = 0; i < size * count; i++)
        own[i] = rank + 1;
    for (int i = 0; i < size; i++)
        counts[i] = count;
    const int sum = size * (size + 1) / 2;
    int* last = all + (size_t)(size - 1) * (size_t)count;
    MPI_Request request = MPI_REQUEST_NULL;
#define TRY(call, checked, values, expected)                                                       \
    memset(all, 0, (size_t)(size * count) * sizeof *all);                                          \
    call;                                                                                          \
    finish_without(absent, &request);                                                              \
    expect_all(values, (checked) ? count : 0, expected)
    TRY(MPI_Ibarrier(WORLD, &request), false, all, 0);
    TRY(MPI_Ibcast(rank == 0 ? own : all, count, MPI_INT, 0, WORLD, &request), rank != 0, all, 1);
    TRY(MPI_Iallreduce(own, all, count, MPI_INT, MPI_SUM, WORLD, &request), true, all, sum);
    TRY(MPI_Ireduce(own, all, count, MPI_INT, MPI_MAX, 0, WORLD, &request), rank == 0, all, size);
    TRY(MPI_Iscan(own, all, count, MPI_INT, MPI_SUM, WORLD, &request), true, all,
        (rank + 1) * (rank + 2) / 2);
    TRY(MPI_Iexscan(own, all, count, MPI_INT, MPI_MAX, WORLD, &request), rank != 0, all, rank);
    TRY(MPI_Ireduce_scatter(own, all, counts, MPI_INT, MPI_SUM, WORLD, &request), true, all, sum);
    TRY(MPI_Ireduce_scatter_block(own, all, count, MPI_INT, MPI_SUM, WORLD, &request), true, all,
        sum);
    TRY(MPI_Iallgather(own, count, MPI_INT, all, count, MPI_INT, WORLD, &request), true, last,
        size);
    TRY(MPI_Ialltoall(own, count, MPI_INT, all, count, MPI_INT, WORLD, &request), true, last, size);
    TRY(MPI_Igather(own, count, MPI_INT, all, count, MPI_INT, 0, WORLD, &request), rank == 0, last,
        size);
    TRY(MPI_Iscatter(own, count, MPI_INT, all, count, MPI_INT, 0, WORLD, &request), true, all, 1);
    MPI_Allreduce_init(own, all, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    TRY(MPI_Start(&request), true, all, sum);
    MPI_Request_free(&request);
    free(own);
    free(all);
    free(counts);
}

static void collectives(void) {
    for (int absent = 0; absent < 2; absent++) {
        collectives_without(absent, 3);
        collectives_without(absent, COUNT);
    }
}

/* The root's thread does the sum, and then broadcasts it. */
static void rounding(void) {
    CHECK(fesetround(FE_UPWARD) == 0);
    const double own = rank == 0 ? 1 : 1e-30;
    double sum = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank != 0)
        stay_away_until_done(0);
    MPI_Iallreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    if (rank == 0)
        say_done();
    finish_without(0, &request);
    CHECK(sum > 1);
}

static void cancel(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        MPI_Status status;
        int cancelled = 0;
        MPI_Issend(NULL, 0, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    finish_without(1, &request);
}

/* With a search for each, this would take many minutes. */
static void many_cancels(void) {
    enum { SENDS = 400000 };
    MPI_Request* requests = zeros(SENDS * sizeof *requests);
    for (int i = 0; rank == 0 && i < SENDS; i++)
        MPI_Issend(NULL, 0, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = SENDS - 1; rank == 0 && i >= 0; i--)
        MPI_Cancel(&requests[i]);
    for (int i = 0; rank == 0 && i < SENDS; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    int found = 0;
    MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    free(requests);
}

/* The target stays away in the middle of a fence epoch, until it sees all the data. */
static void puts_while_away(void) {
    unsigned char* memory = NULL;
    unsigned char* data = pattern(LONG, rank);
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(rank == 0 ? (MPI_Aint)size * LONG : 0, 1, MPI_INFO_NULL, WORLD, &memory,
                     &window);
    MPI_Win_fence(0, window);
    MPI_Put(data, LONG, MPI_BYTE, 0, (MPI_Aint)rank * LONG, LONG, MPI_BYTE, window);
    for (int other = 1; rank == 0 && other < size; other++)
        while (!is_pattern(memory + (size_t)other * LONG, LONG, other))
            usleep(1000);
    MPI_Win_fence(0, window);
    for (int other = 0; rank == 0 && other < size; other++)
        CHECK(is_pattern(memory + (size_t)other * LONG, LONG, other));
    MPI_Win_free(&window);
    free(data);
}

/* A field of the progress thread's status in /proc, or -1 if there is no such thread. */
static long long of_the_thread(const char* field, int base) {
    long long value = -1;
    DIR* threads = opendir("/proc/self/task");
    CHECK(threads != NULL);
    for (const struct dirent* each; (each = readdir(threads)) != NULL;) {
        char text[4096] = "";
        (void)snprintf(text, sizeof text, "/proc/self/task/%s/status", each->d_name);
        FILE* file = fopen(text, "r");
        if (file == NULL)
            continue;
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
        (void)fclose(file);
        if (strstr(text, "secure-progress") != NULL)
            value = (long long)strtoull(strstr(text, field) + strlen(field), NULL, base);
    }
    (void)closedir(threads);
    return value;
}

static void quiet(void) {
    sender_away();
    const long long blocked = of_the_thread("SigBlk:", 16);
    CHECK(blocked != -1);
    for (int signal = 1; signal < 32; signal++)
        CHECK((blocked >> (signal - 1) & 1) || signal == SIGKILL || signal == SIGSTOP ||
              signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL);
    /* It looks up four times a second. */
    for (long long before = -9, now = 0; now - before > 2; usleep(300000)) {
        before = now;
        now = of_the_thread("\nvoluntary_ctxt_switches:", 10);
    }
}

static void no_thread(void) {
    CHECK(of_the_thread("SigBlk:", 16) == -1);
    transfer(size, MPI_BYTE, LONG);
    collectives_without(size, 3);
}

/* A child that calls MPI must fail, and not wait for a thread that it does not have. */
static void forks(void) {
    unsigned char* data = pattern(LONG, 0);
    for (int round = 0; round < 20; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Ibcast(data, LONG, MPI_BYTE, round % size, WORLD, &request);
        usleep((useconds_t)round * 300);
        const pid_t child = fork();
        if (child == 0) {
            (void)close(STDERR_FILENO);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Barrier(WORLD);
            _exit(0);
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) != 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, LONG, 0));
    }
    free(data);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"send", sender_away},          {"receive", receiver_away}, {"datatype", datatype},
        {"collectives", collectives},   {"rounding", rounding},     {"cancel", cancel},
        {"many-cancels", many_cancels}, {"puts", puts_while_away},  {"quiet", quiet},
        {"no-thread", no_thread},       {"forks", forks},
    };
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
