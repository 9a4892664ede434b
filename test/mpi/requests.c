/* Completing each kind of request, and running out of them. On 2 ranks. */
#include "check.h"
#include "generalized.h"

#include <pthread.h>

enum { LIMIT = 1 << 20, ROOM = 100 };

static void is_inactive(MPI_Request request) {
    MPI_Status status = {.MPI_TAG = 0};
    int done = 0;
    int index = 0;
    MPI_Testany(1, &request, &index, &done, &status);
    CHECK(done && index == MPI_UNDEFINED && status.MPI_TAG == MPI_ANY_TAG);
    MPI_Waitany(1, &request, &index, &status);
    CHECK(index == MPI_UNDEFINED);
    MPI_Waitsome(1, &request, &done, &index, &status);
    CHECK(done == MPI_UNDEFINED);
    MPI_Request_get_status(request, &done, &status);
    CHECK(done);
    MPI_Testall(1, &request, &done, &status);
    CHECK(done);
    MPI_Wait(&request, &status);
}

static void test_all_until_done(int count, MPI_Request* requests) {
    MPI_Status* volatile ignored = MPI_STATUSES_IGNORE; /* GCC takes it for an empty array */
    for (int done = 0; !done;)
        MPI_Testall(count, requests, &done, ignored);
}

static void inactive(void) {
    int sum = 0;
    int partition = rank;
    MPI_Request requests[2];
    MPI_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    if (rank == 0)
        MPI_Precv_init(&partition, 1, 1, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    else
        MPI_Psend_init(&partition, 1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    is_inactive(requests[0]);
    is_inactive(requests[1]);
    MPI_Startall(2, requests);
    if (rank == 1)
        MPI_Pready(0, requests[1]);
    test_all_until_done(2, requests);
    CHECK(sum == size * size && partition == 1);
    for (int i = 0; i < 2; i++) {
        is_inactive(requests[i]);
        MPI_Request_free(&requests[i]);
    }
}

/* The second request takes the memory of the first. */
static void after_null_process(void) {
    int sum = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Send_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Allreduce_init(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == size * size);
    MPI_Request_free(&request);
}

/* MPI_Testall looks at 64 requests at a time. */
static void long_mixed_list(void) {
    MPI_Request requests[100];
    MPI_Ibarrier(WORLD, &requests[0]);
    for (size_t i = 1; i < COUNT_OF(requests); i++)
        MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[i]);
    test_all_until_done(COUNT_OF(requests), requests);
    CHECK(requests[0] == MPI_REQUEST_NULL);
}

/* After a round trip, so that the other thread is most likely waiting by then. */
static void* complete_later(void* request) {
    const MPI_Request generalized = *(MPI_Request*)request;
    MPI_Ssend(NULL, 0, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Grequest_complete(generalized);
    return NULL;
}

static void generalized_beside_null(void) {
    MPI_Request requests[3] = {MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    pthread_t thread;
    MPI_Grequest_start(query, release, cancel, NULL, &requests[1]);
    MPI_Request copy = requests[1];
    CHECK(pthread_create(&thread, NULL, complete_later, &copy) == 0);
    MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 0, WORLD, &requests[2]);
    MPI_Waitall(3, requests, statuses);
    CHECK(requests[1] == MPI_REQUEST_NULL);
    pthread_join(thread, NULL);
}

/* Takes all but ROOM of rank 0's requests. */
static MPI_Request* take_most(void) {
    MPI_Request* requests = zeros(LIMIT * sizeof *requests);
    for (int i = 0; rank == 0 && i < LIMIT - ROOM; i++)
        MPI_Grequest_start(query, release, cancel, NULL, &requests[i]);
    return requests;
}

static void million(void) {
    MPI_Request* requests = take_most();
    int values[ROOM] = {0};
    for (int i = 0; i < ROOM; i++)
        if (rank == 0)
            MPI_Irecv(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[LIMIT - ROOM + i]);
        else
            MPI_Send(&i, 1, MPI_INT, 0, i, WORLD);
    for (int i = 0; rank == 0 && i < LIMIT; i++) {
        MPI_Request request = MPI_Request_f2c(MPI_Request_c2f(requests[i]));
        if (i < LIMIT - ROOM)
            MPI_Grequest_complete(request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(i < LIMIT - ROOM || values[i - (LIMIT - ROOM)] == i - (LIMIT - ROOM));
    }
    free(requests);
}

static MPI_Win window;

static void start_receive(MPI_Request* request) {
    MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, request);
}

static void make_persistent(MPI_Request* request) {
    MPI_Send_init(NULL, 0, MPI_INT, 1, 0, WORLD, request);
}

static void make_partitioned(MPI_Request* request) {
    MPI_Precv_init(NULL, 1, 0, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, request);
}

static void start_collective(MPI_Request* request) {
    MPI_Ibarrier(WORLD, request);
}

static void start_rma(MPI_Request* request) {
    MPI_Raccumulate(&size, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, window, request);
}

static void start_generalized(MPI_Request* request) {
    MPI_Grequest_start(query, release, cancel, NULL, request);
}

/* Must end the job. $KIND names the requests that go past the limit. */
static void too_many(void) {
    static const struct {
        const char* name;
        void (*make)(MPI_Request*);
    } kinds[] = {{"receive", start_receive},
                 {"persistent", make_persistent},
                 {"partitioned", make_partitioned},
                 {"collective", start_collective},
                 {"rma", start_rma},
                 {"generalized", start_generalized}};
    static int target;
    const char* kind = getenv("KIND");
    CHECK(kind != NULL);
    MPI_Win_create(&target, sizeof target, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    MPI_Request* requests = take_most();
    for (size_t i = 0; rank == 0 && i < COUNT_OF(kinds); i++)
        for (int made = 0; strcmp(kind, kinds[i].name) == 0 && made < 2 * ROOM; made++)
            kinds[i].make(&requests[made]);
    free(requests);
    CHECK(rank != 0);
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"inactive", inactive},
                                             {"after-null-process", after_null_process},
                                             {"long-mixed-list", long_mixed_list},
                                             {"generalized-beside-null", generalized_beside_null},
                                             {"million", million},
                                             {"too-many", too_many}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_MULTIPLE);
}
