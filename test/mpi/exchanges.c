/* Point-to-point calls at their edges: statuses, null peers, buffers and partitions. */
#include "check.h"

#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

static bool is_from_nobody(const MPI_Status* status) {
    return status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG &&
           count_in(status, MPI_INT) == 0;
}

static MPI_Status wait_for(MPI_Request* request) {
    MPI_Status status = {.MPI_SOURCE = 77, .MPI_TAG = 77};
    MPI_Wait(request, &status);
    return status;
}

static void null_receives(void) {
    int value = 5;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Status status = wait_for(&request);
    CHECK(is_from_nobody(&status) && value == 5);
}

static void null_persistent(void) {
    int value = 5;
    MPI_Request requests[2];
    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &requests[0]);
    MPI_Send_init(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &requests[1]);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        MPI_Status status = wait_for(&requests[0]);
        CHECK(is_from_nobody(&status));
        int index = 0;
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        CHECK(index == 1);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        CHECK(index == MPI_UNDEFINED);
    }
    MPI_Startall(2, requests);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void exchange_status(void) {
    int out[3] = {rank, rank, rank};
    int in[5] = {0};
    MPI_Request request;
    MPI_Status status = {0};
    MPI_Isendrecv(out, 3, MPI_INT, NEXT, 10 + rank, in, 5, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                  WORLD, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, &status);
    CHECK(status.MPI_SOURCE == PREVIOUS && status.MPI_TAG == 10 + PREVIOUS);
    status = wait_for(&request);
    CHECK(status.MPI_SOURCE == PREVIOUS && status.MPI_TAG == 10 + PREVIOUS);
    CHECK(count_in(&status, MPI_INT) == 3 && in[2] == PREVIOUS);

    MPI_Isendrecv_replace(out, 2, MPI_INT, NEXT, 1, PREVIOUS, 1, WORLD, &request);
    status = wait_for(&request);
    CHECK(status.MPI_SOURCE == PREVIOUS && status.MPI_TAG == 1 && count_in(&status, MPI_INT) == 2);

    status.MPI_ERROR = 99;
    MPI_Sendrecv_replace(out, 2, MPI_INT, NEXT, 1, PREVIOUS, 1, WORLD, &status);
    CHECK(status.MPI_ERROR == 99);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Isendrecv(out, 3, MPI_INT, NEXT, 2, in, 1, MPI_INT, PREVIOUS, 2, WORLD, &request);
    CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
}

static void exchange_derived(void) {
    MPI_Datatype evens;
    MPI_Type_vector(3, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    for (int round = 0; round < 3; round++) {
        int out[5] = {rank, -1, rank + 10, -1, rank + 20};
        int in[5] = {-2, -2, -2, -2, -2};
        MPI_Request request;
        MPI_Isendrecv(out, 1, evens, NEXT, 0, in, 1, evens, PREVIOUS, 0, WORLD, &request);
        wait_for(&request);
        CHECK(in[0] == PREVIOUS && in[1] == -2 && in[4] == PREVIOUS + 20);
        MPI_Isendrecv_replace(out, 1, evens, NEXT, 0, PREVIOUS, 0, WORLD, &request);
        wait_for(&request);
        CHECK(out[0] == PREVIOUS && out[1] == -1 && out[2] == PREVIOUS + 10 &&
              out[4] == PREVIOUS + 20);
    }
    MPI_Type_free(&evens);
}

static void exchange_null(void) {
    const int from = rank == 0 ? MPI_PROC_NULL : rank - 1;
    const int to = rank == size - 1 ? MPI_PROC_NULL : rank + 1;
    int in = -1;
    MPI_Request request;
    MPI_Isendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                  &request);
    MPI_Status status = wait_for(&request);
    CHECK(is_from_nobody(&status));
    MPI_Isendrecv_replace(&in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &request);
    status = wait_for(&request);
    CHECK(is_from_nobody(&status) && in == -1);

    in = rank;
    MPI_Isendrecv_replace(&in, 1, MPI_INT, to, 0, from, 0, WORLD, &request);
    status = wait_for(&request);
    CHECK(rank == 0 ? is_from_nobody(&status) && in == 0 : status.MPI_SOURCE == from && in == from);
}

static void persistent_synchronous(void) {
    const MPI_Comm comms[] = {WORLD, MPI_COMM_SELF};
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        int in = -1;
        int done = 0;
        MPI_Request request;
        MPI_Ssend_init(&rank, 1, MPI_INT, i == 0 ? NEXT : 0, 0, comms[i], &request);
        MPI_Start(&request);
        MPI_Barrier(WORLD);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Barrier(WORLD);
        MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
        wait_for(&request);
        MPI_Request_free(&request);
    }
}

static void cancel_wildcard(void) {
    int value = 0;
    int cancelled = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Cancel(&request);
    const MPI_Status status = wait_for(&request);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
}

static void buffered_bounds(void) {
    enum { ROOM = 1024, SLACK = 16 };
    unsigned char* memory = zeros(ROOM + SLACK);
    unsigned char* message = pattern(ROOM, 0);
    unsigned char in[ROOM];
    int sent = 0;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(memory + 1, ROOM);
    for (int bytes = ROOM - MPI_BSEND_OVERHEAD - SLACK; bytes < ROOM; bytes++) {
        if (MPI_Bsend(message, bytes, MPI_BYTE, rank, 0, WORLD) != MPI_SUCCESS)
            continue;
        MPI_Recv(in, ROOM, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_pattern(in, (size_t)bytes, 0) && memory[1 + ROOM] == 0);
        sent++;
    }
    CHECK(sent > SLACK);
    void* detached = NULL;
    MPI_Buffer_detach(&detached, &sent);
    free(message);
    free(memory);
}

/* The room that the standard asks for is enough, at any alignment. The messages are too long to
 * leave the buffer before their receives. */
static void buffered_exactly(void) {
    enum { LONG = (16 << 20) + 1, MOST = 3 };
    unsigned char* memory = zeros((size_t)(MOST + 1) * LONG);
    unsigned char* message = zeros(LONG);
    for (int count = 1; count <= MOST; count++) {
        int room = count * (LONG + MPI_BSEND_OVERHEAD) + MPI_BSEND_OVERHEAD;
        void* detached = NULL;
        MPI_Buffer_attach(memory + 1, room);
        for (int i = 0; i <= count; i++)
            MPI_Bsend(message, i < count ? LONG : 0, MPI_BYTE, (rank + 1) % size, 0, WORLD);
        MPI_Barrier(WORLD);
        for (int i = 0; i <= count; i++)
            MPI_Recv(message, LONG, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Buffer_detach(&detached, &room);
    }
    free(message);
    free(memory);
}

static void buffered_large_count(void) {
    static char room[1024];
    const MPI_Count count = ((MPI_Count)1 << 32) + 4;
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(room, sizeof room);
    CHECK(class_of(MPI_Bsend_c(&rank, count, MPI_BYTE, rank, 0, WORLD)) == MPI_ERR_BUFFER);
    CHECK(class_of(MPI_Ibsend_c(&rank, count, MPI_BYTE, rank, 0, WORLD, &request)) ==
          MPI_ERR_BUFFER);
}

static void exchange_partitions(MPI_Comm comm, int peer, int expected) {
    int out[4] = {0};
    int in[4];
    MPI_Request send;
    MPI_Request receive;
    MPI_Psend_init(out, 4, 1, MPI_INT, peer, 6, comm, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, 2, 2, MPI_INT, peer, 6, comm, MPI_INFO_NULL, &receive);
    for (int round = 0; round < 3; round++) {
        in[3] = -1;
        MPI_Start(&send);
        MPI_Start(&receive);
        for (int i = 0; i < 4; i++) {
            out[i] = rank;
            MPI_Pready(i, send);
        }
        for (int arrived = 0; !arrived;)
            MPI_Parrived(receive, 1, &arrived);
        wait_for(&send);
        const MPI_Status status = wait_for(&receive);
        CHECK(status.MPI_SOURCE == peer && in[3] == expected);
    }
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
}

static void partitions_across(void) {
    MPI_Comm extra;
    MPI_Comm across;
    if (rank == 0) /* so that the two sides' contexts differ */
        MPI_Comm_dup(MPI_COMM_SELF, &extra);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, NEXT, 0, &across);
    exchange_partitions(across, 0, NEXT);
    MPI_Comm_free(&across);
    if (rank == 0)
        MPI_Comm_free(&extra);
}

static void partitions_null(void) {
    exchange_partitions(WORLD, MPI_PROC_NULL, -1);
}

static void partitions_idle(void) {
    int arrived = 0;
    int value = 0;
    MPI_Parrived(MPI_REQUEST_NULL, 0, &arrived);
    CHECK(arrived);
    MPI_Request request;
    MPI_Precv_init(&value, 1, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &request);
    arrived = 0;
    MPI_Parrived(request, 0, &arrived);
    CHECK(arrived);
    MPI_Request_free(&request);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"null-receives", null_receives},
        {"null-persistent", null_persistent},
        {"exchange-status", exchange_status},
        {"exchange-derived", exchange_derived},
        {"exchange-null", exchange_null},
        {"persistent-synchronous", persistent_synchronous},
        {"cancel-wildcard", cancel_wildcard},
        {"buffered-bounds", buffered_bounds},
        {"buffered-exactly", buffered_exactly},
        {"buffered-large-count", buffered_large_count},
        {"partitions-across", partitions_across},
        {"partitions-null", partitions_null},
        {"partitions-idle", partitions_idle},
    };
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
