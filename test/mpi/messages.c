/* Point-to-point calls between ranks 0 and 1. */
#include "check.h"

/* On both sides of the inline limit, the eager limit and each transport's record size. */
static const int sizes[] = {0,     1,     8063,  8064,  8065,  8192,   8193,   16383,  16384,
                            16385, 32767, 32768, 32769, 65537, 262143, 262144, 262145, 3000001};

static void modes(void) {
    int (*const sends[])(const void*, int, MPI_Datatype, int, int,
                         MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    int space = 16 << 20;
    void* attached = zeros((size_t)space);
    MPI_Buffer_attach(attached, space);
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(sends); i++) {
        const int bytes = sizes[i / COUNT_OF(sends)];
        unsigned char* data = pattern((size_t)bytes, rank == 0 ? (int)i : 200);
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Status status;
        if (rank == 1)
            MPI_Irecv(data, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
        MPI_Barrier(WORLD);
        if (rank == 0)
            sends[i % COUNT_OF(sends)](data, bytes, MPI_BYTE, 1, (int)i, WORLD);
        MPI_Wait(&request, &status);
        CHECK(rank != 1 ||
              (status.MPI_SOURCE == 0 && status.MPI_TAG == (int)i &&
               count_in(&status, MPI_BYTE) == bytes && is_pattern(data, (size_t)bytes, (int)i)));
        free(data);
    }
    MPI_Buffer_detach(&attached, &space);
    free(attached);
}

static void probes(void) {
    for (int i = 0; i < (int)COUNT_OF(sizes); i++) {
        unsigned char* data = pattern((size_t)sizes[i], rank == 0 ? i : 200);
        if (rank == 0) {
            MPI_Send(data, sizes[i], MPI_BYTE, 1, i, WORLD);
        } else if (rank == 1) {
            MPI_Status status;
            MPI_Message message = MPI_MESSAGE_NULL;
            int found = 0;
            MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            CHECK(status.MPI_TAG == i && count_in(&status, MPI_BYTE) == sizes[i]);
            MPI_Mprobe(0, MPI_ANY_TAG, WORLD, &message, &status);
            MPI_Iprobe(0, i, WORLD, &found, MPI_STATUS_IGNORE);
            CHECK(!found && status.MPI_TAG == i);
            MPI_Mrecv(data, sizes[i], MPI_BYTE, &message, &status);
            CHECK(is_pattern(data, (size_t)sizes[i], i));
        }
        free(data);
    }
}

static bool cancels(MPI_Request* request) {
    MPI_Status status;
    int cancelled = 0;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    return cancelled;
}

static void cancel(void) {
    static char data[100000];
    MPI_Request request = MPI_REQUEST_NULL;
    int found = 0;
    MPI_Irecv(data, 1, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Isend(data, sizeof data, MPI_BYTE, (rank + 1) % size, 2, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Issend(data, 1, MPI_BYTE, (rank + 1) % size, 3, WORLD, &request);
    CHECK(cancels(&request));
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

static void truncation(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 1; i < (int)COUNT_OF(sizes); i++) {
        const int room = sizes[i] - 1;
        unsigned char* data = rank == 0 ? pattern((size_t)sizes[i], i) : zeros((size_t)sizes[i]);
        if (rank == 0) {
            CHECK(MPI_Send(data, sizes[i], MPI_BYTE, 1, 0, WORLD) == MPI_SUCCESS);
        } else if (rank == 1) {
            const int error = MPI_Recv(data, room, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(class_of(error) == MPI_ERR_TRUNCATE);
            CHECK(is_pattern(data, (size_t)room, i) && data[room] == 0);
        }
        free(data);
    }
}

/* Elements of 1, 8 and 2 bytes with gaps, so that records end inside them. */
static MPI_Datatype odd_type(void) {
    const int lengths[] = {1, 1, 1};
    const MPI_Aint offsets[] = {0, 8, 18};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(3, lengths, offsets, types, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Each way round between packed bytes and the type, which is freed while in use. */
static void datatypes(void) {
    enum { PACKED = 11, EXTENT = 24 };
    for (int round = 0; round < 12 && rank < 2; round++) {
        const int count = (int[]){0, 5, 1489, 100003}[round / 3];
        const bool typed = round % 3 != rank;
        unsigned char* packed = pattern((size_t)count * PACKED, rank == 0 ? round : 200);
        void* spread = zeros((size_t)count * EXTENT);
        MPI_Datatype type = odd_type();
        MPI_Request request = MPI_REQUEST_NULL;
        int at = 0;
        MPI_Unpack(packed, count * PACKED, &at, spread, count, type, WORLD);
        void* buffer = typed ? spread : packed;
        const int length = typed ? count : count * PACKED;
        if (rank == 0)
            MPI_Isend(buffer, length, typed ? type : MPI_PACKED, 1, 0, WORLD, &request);
        else
            MPI_Irecv(buffer, length, typed ? type : MPI_PACKED, 0, 0, WORLD, &request);
        MPI_Type_free(&type);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        type = odd_type();
        at = 0;
        if (typed)
            MPI_Pack(spread, count, type, packed, count * PACKED, &at, WORLD);
        CHECK(is_pattern(packed, (size_t)count * PACKED, round));
        MPI_Type_free(&type);
        free(packed);
        free(spread);
    }
}

static void empty_datatype(void) {
    MPI_Datatype empty = MPI_DATATYPE_NULL;
    MPI_Status status;
    int data[2] = {rank, -1};
    MPI_Type_vector(0, 1, 2, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(&data[0], 7, empty, (rank + 1) % size, 0, &data[1], 7, empty, MPI_ANY_SOURCE, 0,
                 WORLD, &status);
    CHECK(count_in(&status, MPI_BYTE) == 0 && data[1] == -1);
    MPI_Type_free(&empty);
}

/* Unsafe by the standard, and common: every rank sends before it receives. */
static void sends_first(void) {
    enum { MESSAGES = 2000, BYTES = 4000 };
    unsigned char* data = pattern(BYTES, 1);
    for (int tag = 0; tag < MESSAGES; tag++)
        MPI_Send(data, BYTES, MPI_BYTE, (rank + 1) % size, tag, WORLD);
    for (int tag = MESSAGES - 1; tag >= 0; tag--) {
        memset(data, 0, BYTES);
        MPI_Recv(data, BYTES, MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_pattern(data, BYTES, 1));
    }
    free(data);
}

/* The sender goes straight to MPI_Finalize, with its request and communicator freed. */
static void finalize_early(void) {
    enum { BYTES = 5000000 };
    static unsigned char* data;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    data = pattern(BYTES, rank);
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) {
        MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, comm, &request);
        MPI_Request_free(&request);
    } else if (rank == 1) {
        for (const double start = MPI_Wtime(); MPI_Wtime() - start < 0.2;) {
        }
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, comm, &request);
    }
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank != 1 || is_pattern(data, BYTES, 0));
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"modes", modes},
                                             {"probes", probes},
                                             {"cancel", cancel},
                                             {"truncation", truncation},
                                             {"datatypes", datatypes},
                                             {"empty-datatype", empty_datatype},
                                             {"sends-first", sends_first},
                                             {"finalize-early", finalize_early}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
