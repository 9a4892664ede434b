/* After MPI_Cancel, a send is either cancelled or can be received, however one asks. On 2 ranks. */
#include "check.h"

enum { SMALL = 8, LARGE = 300000, TAG = 1, STEP_TAG = 2 };

/* How far the message has come when it is cancelled. */
enum stage { UNSEEN, PROBED, MATCHED, RECEIVED, STAGES };

static const struct mode {
    __typeof__(MPI_Isend)* begin;
    bool persistent;
    bool synchronous;
    bool ready;
} modes[] = {{MPI_Isend, false, false, false},     {MPI_Issend, false, true, false},
             {MPI_Ibsend, false, false, false},    {MPI_Irsend, false, false, true},
             {MPI_Send_init, true, false, false},  {MPI_Ssend_init, true, true, false},
             {MPI_Bsend_init, true, false, false}, {MPI_Rsend_init, true, false, true}};

enum way { WAIT, TEST, WAITANY, TESTANY, WAITSOME, TESTSOME, WAITALL, TESTALL, GET_STATUS, WAYS };

/* Rank 0 of the communicator sends. */
struct trial {
    MPI_Comm comm;
    int to;
    const struct mode* mode;
    int bytes;
    enum stage stage;
    enum way way;
};

static unsigned char* sent;
static unsigned char* received;

static bool is_cancelled(const MPI_Status* status) {
    int cancelled = false;
    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

static bool ask_once(enum way way, MPI_Request* request, MPI_Status* status) {
    int done = true;
    int index = 0;
    switch (way) {
    case WAIT:
        MPI_Wait(request, status);
        break;
    case TEST:
        MPI_Test(request, &done, status);
        break;
    case WAITANY:
        MPI_Waitany(1, request, &index, status);
        break;
    case TESTANY:
        MPI_Testany(1, request, &index, &done, status);
        break;
    case WAITSOME:
        MPI_Waitsome(1, request, &done, &index, status);
        break;
    case TESTSOME:
        MPI_Testsome(1, request, &done, &index, status);
        break;
    case WAITALL:
        MPI_Waitall(1, request, status);
        break;
    case TESTALL:
        MPI_Testall(1, request, &done, status);
        break;
    default:
        MPI_Request_get_status(*request, &done, status);
    }
    return done;
}

/* Completes the request, and says whether it was cancelled. */
static bool ask(enum way way, MPI_Request* request) {
    static int turn;
    MPI_Status status = {0};
    MPI_Status_set_cancelled(&status, turn++ % 2); /* an answer must not be what was there */
    while (!ask_once(way, request, &status))
        continue;
    const bool cancelled = is_cancelled(&status);
    if (way == GET_STATUS) {
        MPI_Wait(request, &status);
        CHECK(is_cancelled(&status) == cancelled);
    }
    return cancelled;
}

static bool is_sender(const struct trial* trial) {
    return trial->comm == MPI_COMM_SELF || rank == 0;
}

static bool is_receiver(const struct trial* trial) {
    return trial->comm == MPI_COMM_SELF || rank == trial->to;
}

/* Gives the sender's value to both, once the receiver has all that was sent before. */
static int keep_step(const struct trial* trial, int value) {
    const int other = is_sender(trial) ? trial->to : 0;
    int theirs = 0;
    MPI_Sendrecv(&value, 1, MPI_INT, other, STEP_TAG, &theirs, 1, MPI_INT, other, STEP_TAG,
                 trial->comm, MPI_STATUS_IGNORE);
    return is_sender(trial) ? value : theirs;
}

static void check_received(int bytes) {
    CHECK(is_pattern(received, (size_t)bytes, 0));
    memset(received, 0, (size_t)bytes);
}

/* `request` is new, or persistent and inactive. */
static void start(const struct trial* trial, MPI_Request* request, MPI_Request* receive) {
    if (is_receiver(trial) && receive != NULL)
        MPI_Irecv(received, trial->bytes, MPI_BYTE, 0, TAG, trial->comm, receive);
    keep_step(trial, 0);
    if (is_sender(trial) && *request == MPI_REQUEST_NULL)
        trial->mode->begin(sent, trial->bytes, MPI_BYTE, trial->to, TAG, trial->comm, request);
    if (is_sender(trial) && trial->mode->persistent)
        MPI_Start(request);
}

static void cancel_send(const struct trial* trial, MPI_Request* request) {
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    start(trial, request, trial->stage == RECEIVED ? &receive : NULL);
    if (is_receiver(trial) && trial->stage == PROBED)
        MPI_Probe(0, TAG, trial->comm, MPI_STATUS_IGNORE);
    if (is_receiver(trial) && trial->stage == MATCHED)
        MPI_Mprobe(0, TAG, trial->comm, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    if (trial->stage != UNSEEN)
        keep_step(trial, 0);

    for (int times = 0; is_sender(trial) && times <= (int)trial->way % 2; times++)
        MPI_Cancel(request);
    keep_step(trial, 0);
    if (message != MPI_MESSAGE_NULL)
        MPI_Mrecv(received, trial->bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    const bool cancelled = keep_step(trial, is_sender(trial) && ask(trial->way, request));
    if (!is_receiver(trial))
        return;

    int waiting = false;
    MPI_Iprobe(0, TAG, trial->comm, &waiting, MPI_STATUS_IGNORE);
    if (waiting)
        MPI_Recv(received, trial->bytes, MPI_BYTE, 0, TAG, trial->comm, MPI_STATUS_IGNORE);
    CHECK(cancelled == !(waiting || trial->stage >= MATCHED));
    CHECK(cancelled || !trial->mode->synchronous || trial->stage >= MATCHED);
    if (!cancelled)
        check_received(trial->bytes);
}

static void start_again(const struct trial* trial, MPI_Request* request) {
    MPI_Request receive = MPI_REQUEST_NULL;
    start(trial, request, &receive);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    if (is_receiver(trial))
        check_received(trial->bytes);
    if (is_sender(trial)) {
        CHECK(!ask(trial->way, request));
        MPI_Request_free(request);
    }
}

static void try_every_way(struct trial trial) {
    for (trial.way = 0; trial.way < WAYS; trial.way++) {
        MPI_Request request = MPI_REQUEST_NULL;
        cancel_send(&trial, &request);
        if (trial.mode->persistent)
            start_again(&trial, &request);
    }
}

static void try_every_send(MPI_Comm comm, int to) {
    static char buffer[4 * LARGE];
    struct trial trial = {.comm = comm, .to = to};
    if (!is_sender(&trial) && !is_receiver(&trial))
        return;
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (trial.mode = modes; trial.mode < modes + COUNT_OF(modes); trial.mode++)
        for (trial.bytes = SMALL; trial.bytes <= LARGE; trial.bytes += LARGE - SMALL)
            for (trial.stage = trial.mode->ready ? RECEIVED : 0; trial.stage < STAGES;
                 trial.stage++)
                try_every_way(trial);
    void* address = NULL;
    int bytes = 0;
    MPI_Buffer_detach(&address, &bytes);
}

static void sends(void) {
    try_every_send(MPI_COMM_SELF, 0);
    try_every_send(WORLD, 0);
    try_every_send(WORLD, 1);
}

static void for_both_communicators(void (*test)(MPI_Comm comm, int self)) {
    test(MPI_COMM_SELF, 0);
    test(WORLD, rank);
}

/* The first answer already agrees with a probe. */
static void cancel_own_send(MPI_Comm comm, int self) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status = {0};
    int done = false;
    int waiting = true;
    MPI_Issend(NULL, 0, MPI_BYTE, self, TAG, comm, &request);
    MPI_Probe(self, TAG, comm, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &done, &status);
    MPI_Iprobe(self, TAG, comm, &waiting, MPI_STATUS_IGNORE);
    CHECK(done && is_cancelled(&status) && !waiting);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void at_once(void) {
    for_both_communicators(cancel_own_send);
}

static void cancel_receives(MPI_Comm comm, int self) {
    MPI_Request persistent = MPI_REQUEST_NULL;
    MPI_Recv_init(received, SMALL, MPI_BYTE, self, TAG, comm, &persistent);
    for (enum way way = 0; way < WAYS; way++) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Irecv(received, SMALL, MPI_BYTE, MPI_ANY_SOURCE, TAG, comm, &request);
        MPI_Start(&persistent);
        MPI_Cancel(&request);
        MPI_Cancel(&persistent);
        MPI_Cancel(&persistent);
        CHECK(ask(way, &request) && ask(way, &persistent));

        MPI_Start(&persistent);
        MPI_Ssend(sent, SMALL, MPI_BYTE, self, TAG, comm);
        MPI_Cancel(&persistent);
        CHECK(!ask(way, &persistent));
        check_received(SMALL);

        /* MPICH shares these two among all callers. */
        MPI_Irecv(NULL, 0, MPI_BYTE, MPI_PROC_NULL, TAG, comm, &request);
        MPI_Cancel(&request);
        CHECK(!ask(way, &request));
        MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, TAG, comm, &request);
        MPI_Cancel(&request);
        CHECK(!ask(way, &request));
    }
    MPI_Request_free(&persistent);
}

static void receives(void) {
    for_both_communicators(cancel_receives);
}

/* A send that could not be cancelled goes on, and is not mistaken for a later request. */
static void free_after_cancel(MPI_Comm comm, int self) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    int done = true;
    MPI_Issend(sent, LARGE, MPI_BYTE, self, TAG, comm, &request);
    MPI_Mprobe(self, TAG, comm, &message, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    MPI_Irecv(NULL, 0, MPI_BYTE, self, TAG, comm, &request);
    MPI_Mrecv(received, LARGE, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    check_received(LARGE);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
}

static void freed(void) {
    for_both_communicators(free_after_cancel);
}

/* Rank 0 cancels each before rank 1 has begun it, and each then completes. */
static void others(void) {
    MPI_Request requests[4];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[1]);
    if (rank == 0) {
        MPI_Psend_init(sent, 1, SMALL, MPI_BYTE, 1, TAG, WORLD, MPI_INFO_NULL, &requests[2]);
    } else {
        MPI_Precv_init(received + LARGE - SMALL, 1, SMALL, MPI_BYTE, 0, TAG, WORLD, MPI_INFO_NULL,
                       &requests[2]);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, STEP_TAG, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Isendrecv(sent, SMALL, MPI_BYTE, 1 - rank, TAG, received, SMALL, MPI_BYTE, 1 - rank, TAG,
                  WORLD, &requests[0]);
    MPI_Startall(2, &requests[1]);
    MPI_Ibarrier(WORLD, &requests[3]);
    if (rank == 0) {
        CHECK(MPI_Cancel(&requests[0]) == MPI_SUCCESS);
        for (size_t i = 1; i < COUNT_OF(requests); i++)
            CHECK(class_of(MPI_Cancel(&requests[i])) == MPI_ERR_REQUEST);
        MPI_Pready(0, requests[2]);
        MPI_Send(NULL, 0, MPI_BYTE, 1, STEP_TAG, WORLD);
    }
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        CHECK(!ask(GET_STATUS, &requests[i]));
    check_received(SMALL);
    MPI_Request_free(&requests[1]);
    MPI_Request_free(&requests[2]);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"sends", sends},
                                             {"at-once", at_once},
                                             {"receives", receives},
                                             {"freed", freed},
                                             {"others", others}};
    sent = pattern(LARGE, 0);
    received = zeros(LARGE);
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
