/* Each kind of traffic, filled with a phrase of its own that a capture can be searched for. */
#include "check.h"

static const int sizes[] = {400, 12000, 600000};

static char* filled(const char* kind, int bytes) {
    char phrase[64];
    const int length = snprintf(phrase, sizeof phrase, "confidential %s data;", kind);
    char* data = zeros((size_t)bytes);
    for (int i = 0; i < bytes; i++)
        data[i] = phrase[i % length];
    return data;
}

static void expect_and_free(char* data, const char* kind, int bytes) {
    char* expected = filled(kind, bytes);
    CHECK(memcmp(data, expected, (size_t)bytes) == 0);
    free(expected);
    free(data);
}

static void point_to_point(int bytes) {
    char* out = filled("pt2pt", bytes);
    char* in = zeros((size_t)bytes);
    MPI_Sendrecv(out, bytes, MPI_CHAR, (rank + 1) % size, 0, in, bytes, MPI_CHAR, MPI_ANY_SOURCE, 0,
                 WORLD, MPI_STATUS_IGNORE);
    expect_and_free(in, "pt2pt", bytes);
    free(out);
}

static void collectives(int bytes) {
    char* data = rank == 0 ? filled("bcast", bytes) : zeros((size_t)bytes);
    MPI_Bcast(data, bytes, MPI_CHAR, 0, WORLD);
    expect_and_free(data, "bcast", bytes);
    data = filled("allreduce", bytes);
    MPI_Allreduce(MPI_IN_PLACE, data, bytes, MPI_BYTE, MPI_BOR, WORLD);
    expect_and_free(data, "allreduce", bytes);
}

/* The window has three parts: for the put, the get and the accumulate. */
static void one_sided(int bytes) {
    const int target = (rank + 1) % size;
    char* window = NULL;
    MPI_Win win = MPI_WIN_NULL;
    char* put = filled("put", bytes);
    char* added = filled("accumulate", bytes);
    char* got = filled("get", bytes);
    MPI_Win_allocate(3 * (MPI_Aint)bytes, 1, MPI_INFO_NULL, WORLD, &window, &win);
    memset(window, 0, 3 * (size_t)bytes);
    memcpy(window + bytes, got, (size_t)bytes);
    memset(got, 0, (size_t)bytes);
    MPI_Win_fence(0, win);
    MPI_Put(put, bytes, MPI_CHAR, target, 0, bytes, MPI_CHAR, win);
    MPI_Get(got, bytes, MPI_CHAR, target, bytes, bytes, MPI_CHAR, win);
    MPI_Accumulate(added, bytes, MPI_BYTE, target, 2 * (MPI_Aint)bytes, bytes, MPI_BYTE, MPI_BOR,
                   win);
    MPI_Win_fence(0, win);
    CHECK(memcmp(window, put, (size_t)bytes) == 0);
    CHECK(memcmp(window + 2 * (size_t)bytes, added, (size_t)bytes) == 0);
    MPI_Win_free(&win);
    expect_and_free(got, "get", bytes);
    free(put);
    free(added);
}

static void partitioned(int bytes) {
    enum { PARTS = 4 };
    char* out = filled("partitioned", bytes);
    char* in = zeros((size_t)bytes);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Psend_init(out, PARTS, bytes / PARTS, MPI_CHAR, (rank + 1) % size, 0, WORLD, MPI_INFO_NULL,
                   &requests[0]);
    MPI_Precv_init(in, PARTS, bytes / PARTS, MPI_CHAR, (rank + size - 1) % size, 0, WORLD,
                   MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, PARTS - 1, requests[0]);
    MPI_Waitall(2, requests, statuses);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    expect_and_free(in, "partitioned", bytes);
    free(out);
}

static void all_kinds(void) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        point_to_point(sizes[i]);
        collectives(sizes[i]);
        one_sided(sizes[i]);
        partitioned(sizes[i]);
    }
}

/* As programs do that ignore errors. */
static void all_kinds_ignoring_errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    all_kinds();
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"all", all_kinds},
                                             {"ignoring-errors", all_kinds_ignoring_errors}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
