/* Broadcast, allgather and all-to-all, in the forms that a program may give them. */
#include "check.h"

#include <pthread.h>
#include <unistd.h>

static const int counts[] = {0, 1, 100, 3000, 70001};

/* `count` ints, every `stride`-th of a buffer. */
struct form {
    int stride;
    MPI_Datatype type;
};

static struct form form_of(int stride) {
    struct form form = {stride, MPI_INT};
    if (stride != 1) {
        MPI_Type_create_resized(MPI_INT, 0, stride * (MPI_Aint)sizeof(int), &form.type);
        MPI_Type_commit(&form.type);
    }
    return form;
}

static int value_of(int from, int to, int index) {
    return 1 + from + 50 * to + 2500 * index;
}

static void fill_block(int* buffer, struct form form, int block, int count, int from, int to) {
    for (int i = 0; i < count; i++)
        buffer[(size_t)(block * count + i) * (size_t)form.stride] = value_of(from, to, i);
}

static void check_block(const int* buffer, struct form form, int block, int count, int from,
                        int to) {
    for (int i = 0; i < count; i++) {
        const int* at = &buffer[(size_t)(block * count + i) * (size_t)form.stride];
        CHECK(at[0] == value_of(from, to, i) && (form.stride == 1 || at[1] == 0));
    }
}

static void each_call(MPI_Comm comm, int count, struct form out, struct form in, bool in_place) {
    int own = 0;
    int ranks = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &ranks);
    const size_t bytes = (size_t)ranks * (size_t)count * 3 * sizeof(int);
    int* outgoing = zeros(bytes);
    int* incoming = zeros(bytes);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const void* source = in_place ? MPI_IN_PLACE : outgoing;

    const int root = count % ranks;
    if (own == root)
        fill_block(incoming, in, 0, count, root, 0);
    MPI_Bcast(incoming, count, in.type, root, comm);
    check_block(incoming, in, 0, count, root, 0);

    memset(incoming, 0, bytes);
    fill_block(in_place ? incoming : outgoing, in_place ? in : out, in_place ? own : 0, count, own,
               1);
    MPI_Allgather(source, count, out.type, incoming, count, in.type, comm);
    for (int from = 0; from < ranks; from++)
        check_block(incoming, in, from, count, from, 1);

    for (int to = 0; to < ranks; to++)
        fill_block(in_place ? incoming : outgoing, in_place ? in : out, to, count, own, to);
    MPI_Alltoall(source, count, out.type, incoming, count, in.type, comm);
    for (int from = 0; from < ranks; from++)
        check_block(incoming, in, from, count, from, own);
    free(outgoing);
    free(incoming);
}

/* Neighbouring ranks give different datatypes, and take turns to be late. */
static void* each_form(void* comm) {
    struct form forms[] = {form_of(1), form_of(2), form_of(3)};
    for (int turn = 0; turn < 2 * (int)COUNT_OF(counts); turn++) {
        if (turn % size == rank)
            usleep(3000);
        each_call(*(MPI_Comm*)comm, counts[turn / 2], forms[(rank + turn) % 3],
                  forms[(rank / 2 + turn) % 3], turn % 2 != 0);
    }
    MPI_Type_free(&forms[1].type);
    MPI_Type_free(&forms[2].type);
    return NULL;
}

/* The halves are in reverse order, and each reuses the context of the one before. */
static void forms(void) {
    MPI_Comm comm = WORLD;
    each_form(&comm);
    for (int reuse = 0; reuse < 2; reuse++) {
        MPI_Comm_split(WORLD, (rank >> reuse) % 2, -rank, &comm);
        each_form(&comm);
        MPI_Comm_free(&comm);
    }
}

static void threads(void) {
    MPI_Comm comms[2];
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&workers[i], NULL, each_form, &comms[i]) == 0);
    for (int i = 0; i < 2; i++) {
        pthread_join(workers[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

/* For the counters. */
static void one_bcast(void) {
    unsigned char* data = rank == 0 ? pattern(1 << 20, 1) : zeros(1 << 20);
    MPI_Bcast(data, 1 << 20, MPI_BYTE, 0, WORLD);
    CHECK(is_pattern(data, 1 << 20, 1));
    free(data);
}

static void one_allgather(void) {
    unsigned char* own = pattern(1 << 20, rank);
    unsigned char* all = zeros((size_t)size << 20);
    MPI_Allgather(own, 1 << 20, MPI_BYTE, all, 1 << 20, MPI_BYTE, WORLD);
    for (int from = 0; from < size; from++)
        CHECK(is_pattern(all + ((size_t)from << 20), 1 << 20, from));
    free(own);
    free(all);
}

/* Rank 0's first call is wrong, and its second must not stand in for it. */
static void wrong_size(void) {
    enum { BLOCK = 1 << 20 };
    unsigned char* own = pattern(BLOCK, 0);
    unsigned char* all = zeros((size_t)size * BLOCK);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0)
        MPI_Allgather(own, BLOCK - 1, MPI_BYTE, all, BLOCK, MPI_BYTE, WORLD);
    MPI_Allgather(own, BLOCK, MPI_BYTE, all, BLOCK, MPI_BYTE, WORLD);
    free(own);
    free(all);
}

/* Rank ODD_RANK gives the call CALL blocks of ODD_SIZE bytes, and the others of SIZE. Whoever gets
 * through it frees the communicator, and waits for the others in another call. */
static void different_sizes(void) {
    const char* call = getenv("CALL");
    const char* odd_rank = getenv("ODD_RANK");
    CHECK(call != NULL && odd_rank != NULL);
    const char* text = getenv(rank == strtol(odd_rank, NULL, 10) ? "ODD_SIZE" : "SIZE");
    CHECK(text != NULL);
    const int bytes = (int)strtol(text, NULL, 10);
    unsigned char* outgoing = zeros((size_t)size * (size_t)bytes);
    unsigned char* incoming = zeros((size_t)size * (size_t)bytes);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(WORLD, &comm);
    if (strcmp(call, "bcast") == 0)
        MPI_Bcast(incoming, bytes, MPI_BYTE, 0, comm);
    else if (strcmp(call, "allgather") == 0)
        MPI_Allgather(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, comm);
    else
        MPI_Alltoall(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, comm);
    MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    free(outgoing);
    free(incoming);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"forms", forms},           {"threads", threads},
        {"wrong-size", wrong_size}, {"different-sizes", different_sizes},
        {"one-bcast", one_bcast},   {"one-allgather", one_allgather}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_MULTIPLE);
}
