/* Calls that must finish their part before they return. After each, the rank stays out of MPI
 * until its peer has made a file, which that can do only if the part was done. */
#include "away.h"

static char* program;

/* The pair's first message, and later ones of each size up to the eager limit. */
static void small_sends(void) {
    for (int bytes = 1; bytes <= 16384; bytes *= 4) {
        unsigned char* data = rank == 1 ? pattern((size_t)bytes, 1) : zeros((size_t)bytes);
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 1) {
            MPI_Isend(data, bytes, MPI_BYTE, 0, 0, WORLD, &request);
            stay_away_until("received");
        } else {
            MPI_Recv(data, bytes, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
            make_file("received");
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, (size_t)bytes, 1));
        free(data);
    }
}

/* The sender leaves before its wait in some rounds, after it in others, and never waits in the
 * rest. The rounds between, in which it stays, keep gathering from pausing. */
static void bursts(void) {
    enum { MESSAGES = 16, ROUNDS = 3000, LEAVE_EVERY = 100 };
    for (int round = 1; round <= ROUNDS; round++) {
        const int way = round % LEAVE_EVERY == 0 ? round / LEAVE_EVERY % 3 : -1;
        int values[MESSAGES];
        MPI_Request requests[MESSAGES];
        MPI_Status statuses[MESSAGES];
        for (int i = 0; i < MESSAGES; i++) {
            values[i] = rank == 1 ? round + i : 0;
            if (rank == 0)
                MPI_Irecv(&values[i], 1, MPI_INT, 1, MPI_ANY_TAG, WORLD, &requests[i]);
            else
                MPI_Isend(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
            if (rank == 1 && way == 2)
                MPI_Request_free(&requests[i]);
        }
        if (rank == 1 && way == 0)
            stay_away_until("received");
        MPI_Waitall(MESSAGES, requests, statuses);
        if (rank == 1 && way > 0)
            stay_away_until("received");
        if (rank == 0 && way >= 0)
            make_file("received");
        for (int i = 0; i < MESSAGES; i++)
            CHECK(values[i] == round + i && (rank == 1 || statuses[i].MPI_TAG == i));
        MPI_Barrier(WORLD);
    }
}

/* More than a socket holds, so the link still has some of it when the send returns. */
static void large_sends(void) {
    enum { BYTES = 3 << 20 };
    unsigned char* data = rank == 1 ? pattern(BYTES, 1) : zeros(BYTES);
    for (int round = 0; round < 5; round++) {
        if (rank == 1) {
            MPI_Send(data, BYTES, MPI_BYTE, 0, 0, WORLD);
            stay_away_until("received");
        } else {
            MPI_Recv(data, BYTES, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
            make_file("received");
        }
        CHECK(is_pattern(data, BYTES, 1));
    }
    free(data);
}

/* Rank 1 makes the call while a long message to rank 0 has only begun, and is ahead in line. */
static void epoch_behind_a_stream(bool posting) {
    enum { BYTES = 32 << 20 };
    unsigned char* data = zeros(BYTES);
    const int other = 1 - rank;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group peer = MPI_GROUP_NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &other, &peer);
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, WORLD, &window);
    if (!posting)
        rank == 0 ? MPI_Win_post(peer, 0, window) : MPI_Win_start(peer, 0, window);
    if (rank == 1) {
        MPI_Isend(data, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE); /* which follows the CTS */
        posting ? MPI_Win_post(peer, 0, window) : MPI_Win_complete(window);
        stay_away_until("seen");
        if (posting)
            MPI_Win_wait(window);
    } else {
        MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
        posting ? MPI_Win_start(peer, 0, window) : MPI_Win_wait(window);
        make_file("seen");
        if (posting)
            MPI_Win_complete(window);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
    MPI_Group_free(&peer);
    MPI_Group_free(&all);
    free(data);
}

static void post(void) {
    epoch_behind_a_stream(true);
}

static void complete(void) {
    epoch_behind_a_stream(false);
}

static void make_finalized_file(void) {
    make_file("finalized");
}

/* A parent and its child disconnect. One then finalizes while the other stays away. */
static void disconnect(char* own_case, bool parent_finalizes) {
    enum { BYTES = 1 << 20 };
    unsigned char* data = pattern(BYTES, 1);
    char* arguments[] = {own_case, NULL};
    MPI_Comm other = MPI_COMM_NULL;
    MPI_Comm_get_parent(&other);
    const bool is_parent = other == MPI_COMM_NULL;
    if (is_parent)
        MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Sendrecv_replace(data, BYTES, MPI_BYTE, 0, 0, 0, 0, other, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&other);
    CHECK(is_pattern(data, BYTES, 1));
    if (is_parent == parent_finalizes)
        CHECK(atexit(make_finalized_file) == 0);
    else
        stay_away_until("finalized");
    free(data);
}

static void parent_finalizes(void) {
    disconnect("parent-finalizes", true);
}

/* The last round has no MPI call after it but MPI_Finalize. */
static void sends_in_a_row(void) {
    enum { ROUNDS = 200, MESSAGES = 100 };
    for (int round = ROUNDS; round >= 0; round--) {
        for (int i = 0, got = 0; i < MESSAGES; i++) {
            if (rank == 1)
                MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
            else
                CHECK(MPI_Recv(&got, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE) == 0 && got == i);
        }
        if (round % 50 == 1)
            rank == 1 ? stay_away_until("received") : make_file("received");
        else if (round != 0)
            MPI_Barrier(WORLD);
    }
}

static void child_finalizes(void) {
    disconnect("child-finalizes", false);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"small-sends", small_sends},
                                             {"bursts", bursts},
                                             {"sends-in-a-row", sends_in_a_row},
                                             {"large-sends", large_sends},
                                             {"post", post},
                                             {"complete", complete},
                                             {"parent-finalizes", parent_finalizes},
                                             {"child-finalizes", child_finalizes}};
    program = argv[0];
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
