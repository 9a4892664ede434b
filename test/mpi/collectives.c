/* The netmod's own collectives, in the forms that a program may give them. */
#include "check.h"

#include <pthread.h>
#include <sys/resource.h>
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

static const char* setting(const char* name) {
    const char* text = getenv(name);
    CHECK(text != NULL);
    return text;
}

/* For the interfaces' counters: TIMES calls of CALL in each of the three forms, with blocks of SIZE
 * bytes. An allgatherv's are 1, 2 or 3 times that, by rank. */
static void repeated(void) {
    const bool bcast = strcmp(setting("CALL"), "bcast") == 0;
    const bool varying = strcmp(setting("CALL"), "allgatherv") == 0;
    const int bytes = (int)strtol(setting("SIZE"), NULL, 10);
    int* sizes = zeros(2 * (size_t)size * sizeof *sizes);
    int* starts = sizes + size;
    for (int other = 0, start = 0; other < size; start += sizes[other++]) {
        sizes[other] = bytes * (varying ? 1 + other % 3 : 1);
        starts[other] = start;
    }
    unsigned char* own = pattern((size_t)sizes[rank], rank);
    unsigned char* all = zeros(3 * (size_t)size * (size_t)bytes);
    unsigned char* shared = rank == 1 ? own : all;
    const int own_size = sizes[rank];
    MPI_Request kept = MPI_REQUEST_NULL;
    MPI_Request once = MPI_REQUEST_NULL;
#define EACH_FORM(Name, name, ...)                                                                 \
    MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &kept);                                          \
    for (long times = strtol(setting("TIMES"), NULL, 10); times > 0; times--) {                    \
        MPI_##Name(__VA_ARGS__);                                                                   \
        MPI_I##name(__VA_ARGS__, &once);                                                           \
        MPI_Wait(&once, MPI_STATUS_IGNORE);                                                        \
        MPI_Start(&kept);                                                                          \
        MPI_Wait(&kept, MPI_STATUS_IGNORE);                                                        \
    }
    if (bcast) {
        EACH_FORM(Bcast, bcast, shared, bytes, MPI_BYTE, 1, WORLD)
    } else if (varying) {
        EACH_FORM(Allgatherv, allgatherv, own, own_size, MPI_BYTE, all, sizes, starts, MPI_BYTE,
                  WORLD)
    } else {
        EACH_FORM(Allgather, allgather, own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, WORLD)
    }
    MPI_Request_free(&kept);
    CHECK(!bcast || is_pattern(shared, (size_t)bytes, 1));
    for (int from = 0; !bcast && from < size; from++)
        CHECK(is_pattern(all + starts[from], (size_t)sizes[from], from));
    free(own);
    free(all);
    free(sizes);
}

/* Sums that round differently in any other order, while each rank in turn is late. */
static void same_bits(void) {
    for (int count = 100; count <= 1000000; count *= 100) {
        const size_t bytes = (size_t)count * sizeof(float);
        float* own = zeros(3 * bytes);
        float* first = own + count;
        float* again = first + count;
        for (int i = 0; i < count; i++)
            own[i] =
                (float)((i + rank) % 3 - 1) * 1e6F / (float)(3 + rank) + 1 / (float)(7 + i % 90);
        MPI_Allreduce(own, first, count, MPI_FLOAT, MPI_SUM, WORLD);
        for (int late = 0; late < size; late++) {
            MPI_Request request = MPI_REQUEST_NULL;
            usleep(late == rank ? 5000 : 0);
            MPI_Iallreduce(own, again, count, MPI_FLOAT, MPI_SUM, WORLD, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Bcast(again, count, MPI_FLOAT, late, WORLD);
            CHECK(memcmp((char*)first, (char*)again, bytes) == 0);
        }
        free(own);
    }
}

/* The maximum of 0 and -0 is whichever comes first. */
static void same_zero(void) {
    for (int count = 1; count <= 100000; count *= 10) {
        const size_t bytes = (size_t)count * sizeof(double);
        double* own = zeros(2 * bytes);
        double* most = own + count;
        for (int i = 0; i < count; i++)
            own[i] = (rank + i) % 2 == 0 ? 0.0 : -0.0;
        MPI_Allreduce(own, most, count, MPI_DOUBLE, MPI_MAX, WORLD);
        memcpy(own, most, bytes);
        MPI_Bcast(own, count, MPI_DOUBLE, 0, WORLD);
        CHECK(memcmp((char*)own, (char*)most, bytes) == 0);
        free(own);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_every_other(void* in, void* in_out, int* count, MPI_Datatype* type) {
    (void)type;
    for (int i = 0; i < 2 * *count; i += 2)
        ((int*)in_out)[i] += ((int*)in)[i];
}

/* Requests outlive all that they were made from, and ranks start them in different orders. */
static void any_order(void) {
    enum { REQUESTS = 3, COUNT = 30000 };
    struct form form = form_of(2);
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Op op = MPI_OP_NULL;
    MPI_Request requests[REQUESTS];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Op_create(add_every_other, true, &op);
    int* sizes = zeros(2 * (size_t)size * sizeof *sizes);
    for (int other = 0; other < size; other++) {
        sizes[other] = COUNT;
        sizes[size + other] = other * COUNT;
    }
    int* own = zeros(sizeof(int) * 2 * COUNT);
    int* sum = zeros(sizeof(int) * 2 * COUNT);
    int* all[] = {zeros(sizeof(int) * 2 * COUNT * (size_t)size),
                  zeros(sizeof(int) * 2 * COUNT * (size_t)size)};
    MPI_Allreduce_init(own, sum, COUNT, form.type, op, comm, MPI_INFO_NULL, &requests[2]);
    for (int i = 0; i < 2; i++)
        MPI_Allgatherv_init(own, COUNT, form.type, all[i], sizes, sizes + size, form.type, comm,
                            MPI_INFO_NULL, &requests[i]);
    MPI_Type_free(&form.type);
    MPI_Op_free(&op);
    MPI_Comm_free(&comm);
    for (int run = 0; run < 4; run++) {
        fill_block(own, form, 0, COUNT, rank, run);
        for (int i = 0; i < REQUESTS; i++)
            MPI_Start(&requests[(i + rank + run) % REQUESTS]);
        for (int i = 0; i < REQUESTS; i++)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        for (int from = 0; from < 2 * size; from++)
            check_block(all[from % 2], form, from / 2, COUNT, from / 2, run);
        for (int i = 0; i < COUNT; i++)
            CHECK(sum[2 * (size_t)i] == size * value_of(0, run, i) + size * (size - 1) / 2);
    }
    for (int i = 0; i < REQUESTS; i++)
        MPI_Request_free(&requests[i]);
    free(own);
    free(sum);
    free(all[0]);
    free(all[1]);
    free(sizes);
}

/* As with MPICH's own, a place may be longer than its block, and a shorter one is an error. */
static void loose_counts(void) {
    enum { ROOM = 100000 };
    int* sizes = zeros(2 * (size_t)size * sizeof *sizes);
    unsigned char* outgoing = pattern(ROOM, 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int bytes = 10; bytes < ROOM; bytes *= 80) {
        for (int other = 0; other < size; other++)
            sizes[other] = bytes;
        for (int room = bytes - 1; room <= ROOM; room += ROOM - bytes + 1) {
            unsigned char* incoming = zeros(ROOM);
            const int error = MPI_Scatterv(outgoing, sizes, sizes + size, MPI_BYTE, incoming, room,
                                           MPI_BYTE, 0, WORLD);
            const size_t filled = (size_t)(room < bytes ? room : bytes);
            CHECK(class_of(error) == (room < bytes ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
            CHECK(is_pattern(incoming, filled, 0) && incoming[filled] == 0);
            free(incoming);
        }
    }
    free(outgoing);
    free(sizes);
}

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* No call needs nearly as much memory as a packed copy of its buffer would. */
static void packing(void) {
    enum { COUNT = 24 << 20 };
    MPI_Datatype row = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(64, MPI_INT, &row);
    MPI_Type_create_resized(row, 0, 65 * sizeof(int), &type);
    MPI_Type_commit(&type);
    const size_t bytes = (size_t)COUNT / 64 * 65 * sizeof(int);
    unsigned char* outgoing = pattern(bytes, 0);
    unsigned char* incoming = pattern(bytes, 1);
    const int each = COUNT / 64 / size;
    const long before = peak_kib();
    MPI_Bcast(incoming, COUNT / 64, type, 0, WORLD);
    MPI_Allgather(outgoing, each, type, incoming, each, type, WORLD);
    MPI_Gather(outgoing, each, type, incoming, each, type, 0, WORLD);
    MPI_Scatter(outgoing, each, type, incoming, each, type, 0, WORLD);
    MPI_Alltoall(outgoing, each, type, incoming, each, type, WORLD);
    const long after = peak_kib();
    unsigned char* control = pattern(bytes, 0);
    MPI_Bcast(control, 1, MPI_BYTE, 0, WORLD);
    CHECK(after - before < (long)bytes / 2048 + 16384 && peak_kib() - before > (long)bytes / 1100);
    free(control);
    MPI_Type_free(&row);
    MPI_Type_free(&type);
    free(outgoing);
    free(incoming);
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
    else if (strcmp(call, "allreduce") == 0)
        MPI_Allreduce(outgoing, incoming, bytes, MPI_BYTE, MPI_BOR, comm);
    else
        MPI_Alltoall(outgoing, bytes, MPI_BYTE, incoming, bytes, MPI_BYTE, comm);
    MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    free(outgoing);
    free(incoming);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"forms", forms},
                                             {"threads", threads},
                                             {"wrong-size", wrong_size},
                                             {"different-sizes", different_sizes},
                                             {"one-bcast", one_bcast},
                                             {"one-allgather", one_allgather},
                                             {"repeated", repeated},
                                             {"same-bits", same_bits},
                                             {"same-zero", same_zero},
                                             {"any-order", any_order},
                                             {"loose-counts", loose_counts},
                                             {"packing", packing}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_MULTIPLE);
}
