/* Collectives whose ranks give different arguments. On 5 ranks, or on groups of 2 and 3. */
#include "check.h"

enum { OTHERS = 3, INTS = 1000 };

static MPI_Comm inter;
static int root;

static void split_in_two(void) {
    MPI_Comm half;
    const bool first = rank < 2;
    MPI_Comm_split(WORLD, first, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, first ? 2 : 0, 0, &inter);
    root = rank == 0 ? MPI_ROOT : first ? MPI_PROC_NULL : 0;
}

/* Each side in turn counts its block as one item, where the other counts a thousand. */
static void unequal_counts(void) {
    const size_t bytes = INTS * sizeof(int);
    MPI_Datatype block;
    split_in_two();
    MPI_Type_contiguous(INTS, MPI_INT, &block);
    MPI_Type_commit(&block);
    for (int turn = 0; turn < 2; turn++) {
        const bool as_one = (root == MPI_ROOT) == turn;
        const int count = as_one ? 1 : INTS;
        const MPI_Datatype type = as_one ? block : MPI_INT;
        unsigned char* own = pattern(bytes, rank);
        unsigned char* all = zeros(OTHERS * bytes);
        MPI_Gather(own, count, type, all, count, type, root, inter);
        for (int i = 0; root == MPI_ROOT && i < OTHERS; i++)
            CHECK(is_pattern(all + (size_t)i * bytes, bytes, 2 + i));
        memset(own, 0, bytes);
        MPI_Scatter(all, count, type, own, count, type, root, inter);
        CHECK(root != 0 || is_pattern(own, bytes, rank));
        free(own);
        free(all);
    }
    MPI_Type_free(&block);
}

/* The root sends nothing, so it may give no send buffer, or its receive buffer. */
static void ignored_arguments(void) {
    split_in_two();
    for (int way = 0; way < 6; way++) {
        int sum = 0;
        const int* from = root == 0 ? &rank : way < 3 ? NULL : &sum;
        MPI_Request request = MPI_REQUEST_NULL;
        if (way % 3 == 0) {
            MPI_Reduce(from, &sum, 1, MPI_INT, MPI_SUM, root, inter);
        } else if (way % 3 == 1) {
            MPI_Ireduce(from, &sum, 1, MPI_INT, MPI_SUM, root, inter, &request);
        } else {
            MPI_Reduce_init(from, &sum, 1, MPI_INT, MPI_SUM, root, inter, MPI_INFO_NULL, &request);
            MPI_Start(&request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == (root == MPI_ROOT ? 2 + 3 + 4 : 0));
        if (request != MPI_REQUEST_NULL)
            MPI_Request_free(&request);
    }
}

/* A type of size zero matches a count of zero. Neither side may leave a message for a later call.
 */
static void empty_type_on(MPI_Comm comm, int at, bool odd) {
    const int zero[5] = {0};
    const int ones[5] = {1, 1, 1, 1, 1};
    const int places[5] = {0, 1, 2, 3, 4};
    int all[5] = {0};
    int own = 1;
    MPI_Request request;
    MPI_Datatype type = MPI_INT;
    if (odd) {
        MPI_Type_contiguous(0, MPI_INT, &type);
        MPI_Type_commit(&type);
    }
    const int* counts = odd ? ones : zero;
    MPI_Gather(&own, odd, type, all, odd, type, at, comm);
    MPI_Gatherv(&own, odd, type, all, counts, places, type, at, comm);
    MPI_Scatterv(all, counts, places, type, &own, odd, type, at, comm);
    MPI_Allgather(&own, odd, type, all, odd, type, comm);
    MPI_Allgatherv(&own, odd, type, all, counts, places, type, comm);
    MPI_Iscatter(all, odd, type, &own, odd, type, at, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Gatherv(&own, 1, MPI_INT, all, ones, places, MPI_INT, at, comm);
    CHECK(rank != 0 || (all[0] == 1 && all[1] == 1 && all[2] == 1));
    if (odd)
        MPI_Type_free(&type);
}

static void empty_types(void) {
    split_in_two();
    for (int turn = 0; turn < 2; turn++) {
        empty_type_on(WORLD, 0, rank % 2 == turn);
        empty_type_on(inter, root, rank % 2 == turn);
    }
}

/* For algorithms whose chunks are set to less than an int. */
static void small_chunks(void) {
    int values[] = {1, 2, 3};
    int sums[3] = {0};
    MPI_Request request;
    MPI_Ireduce(values, sums, 3, MPI_INT, MPI_SUM, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Ibcast(sums, 3, MPI_INT, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, values, 3, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++)
        CHECK(values[i] == size * (i + 1) && sums[i] == values[i]);
}

/* The root counts in ints, and the others in one type that holds them all. */
static void unequal_chunks(void) {
    int values[3] = {0};
    MPI_Datatype all = MPI_DATATYPE_NULL;
    MPI_Request request;
    MPI_Type_contiguous(3, MPI_INT, &all);
    MPI_Type_commit(&all);
    for (int i = 0; i < 3 && rank == 0; i++)
        values[i] = i + 1;
    MPI_Ibcast(values, rank == 0 ? 3 : 1, rank == 0 ? MPI_INT : all, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(values[0] == 1 && values[1] == 2 && values[2] == 3);
    MPI_Type_free(&all);
}

/* Rank 0 sends each other rank as many numbers as its rank, and receives nothing. */
static void unequal_degrees(void) {
    const int others[] = {1, 2, 3, 4};
    const int first = 0;
    const int sent[] = {1, 1, 1, 1};
    const MPI_Aint places[4] = {0};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    int received[4] = {0};
    MPI_Comm star;
    MPI_Dist_graph_create_adjacent(WORLD, rank != 0, &first, sent, rank == 0 ? 4 : 0, others, sent,
                                   MPI_INFO_NULL, 0, &star);
    MPI_Neighbor_alltoallw(sent, others, places, types, received, &rank, places, types, star);
    CHECK(received[0] + received[1] + received[2] + received[3] == rank);
}

/* Copies of this type would overlap. Every rank but the root uses only one. */
static void overlapping_type(void) {
    int all[10] = {0};
    int own[2] = {rank, -rank};
    MPI_Datatype two, type;
    MPI_Request request;
    MPI_Type_contiguous(2, MPI_INT, &two);
    MPI_Type_create_resized(two, 0, sizeof(int), &type);
    MPI_Type_commit(&type);
    MPI_Igather(own, 1, type, all, 2, MPI_INT, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; rank == 0 && i < 10; i++)
        CHECK(all[i] == (i % 2 == 0 ? i / 2 : -(i / 2)));
    own[0] = own[1] = 0;
    MPI_Iscatter(all, 2, MPI_INT, own, 1, type, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(own[0] == rank && own[1] == -rank);
    MPI_Type_free(&two);
    MPI_Type_free(&type);
}

/* Odd ranks take the blocks in reverse. */
static void unequal_displacements(void) {
    const int ones[] = {1, 1, 1, 1, 1};
    const int places[2][5] = {{0, 1, 2, 3, 4}, {4, 3, 2, 1, 0}};
    int all[5] = {0};
    MPI_Request request;
    MPI_Iallgatherv(&rank, 1, MPI_INT, all, ones, places[rank % 2], MPI_INT, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(memcmp(all, places[rank % 2], sizeof all) == 0);
}

/* An all-to-all between groups of different sizes receives from MPI_PROC_NULL itself. */
static void null_receive_after_collective(void) {
    int in[OTHERS] = {0};
    const int out[OTHERS] = {0};
    MPI_Request request;
    MPI_Status status;
    split_in_two();
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, inter);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"unequal-counts", unequal_counts},
        {"empty-types", empty_types},
        {"small-chunks", small_chunks},
        {"unequal-chunks", unequal_chunks},
        {"unequal-degrees", unequal_degrees},
        {"overlapping-type", overlapping_type},
        {"unequal-displacements", unequal_displacements},
        {"null-receive", null_receive_after_collective},
        {"ignored-arguments", ignored_arguments},
    };
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
