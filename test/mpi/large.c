/* Counts and offsets beyond 2 GiB, on two ranks. Memory that is never written costs nothing. */
#include "check.h"

#include <limits.h>
#include <sys/mman.h>

static const MPI_Count LARGE = (MPI_Count)INT_MAX + 4097;

static unsigned char* reserve(MPI_Count bytes) {
    void* memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memory;
}

/* A block of LARGE bytes is zero but for its two ends. */
static void mark(unsigned char* block, int value) {
    block[0] = block[LARGE - 1] = (unsigned char)value;
}

static bool is_marked(const unsigned char* block, int value) {
    return block[0] == value && block[LARGE - 1] == value;
}

/* Small blocks that lie far apart. */
static void far_blocks(void) {
    MPI_Datatype far;
    MPI_Type_create_resized(MPI_BYTE, 0, LARGE, &far);
    MPI_Type_commit(&far);
    const unsigned char mine = (unsigned char)(rank + 1);
    unsigned char* all = reserve(2 * LARGE);
    MPI_Request request;
    MPI_Iallgather(&mine, 1, MPI_BYTE, all, 1, far, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(all[0] == 1 && all[LARGE] == 2);
}

static void add_ends(void* in, void* inout, int* count, MPI_Datatype* type) {
    (void)type;
    ((unsigned char*)inout)[0] += ((unsigned char*)in)[0];
    ((unsigned char*)inout)[*count - 1] += ((unsigned char*)in)[*count - 1];
}

static void own_operation(void) {
    unsigned char* in = reserve(LARGE);
    unsigned char* inout = reserve(LARGE);
    MPI_Op op;
    mark(in, 1);
    mark(inout, 2);
    MPI_Op_create(add_ends, 1, &op);
    MPI_Reduce_local_c(in, inout, LARGE, MPI_BYTE, op);
    CHECK(is_marked(inout, 3));
}

static void scatter(void) {
    unsigned char* all = reserve(2 * LARGE);
    unsigned char* mine = reserve(LARGE);
    mark(all + LARGE, 2);
    MPI_Scatter_c(all, LARGE, MPI_BYTE, rank == 0 ? MPI_IN_PLACE : mine, LARGE, MPI_BYTE, 0, WORLD);
    CHECK(rank == 0 || is_marked(mine, 2));
}

static void broadcast(void) {
    unsigned char* block = reserve(LARGE);
    MPI_Request request;
    mark(block, rank == 0 ? 7 : 0);
    MPI_Ibcast(block, (int)(LARGE / 8), MPI_DOUBLE, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(is_marked(block, 7));
}

static void allgatherv(void) {
    unsigned char* all = reserve(LARGE + 1);
    if (rank == 0)
        mark(all, 7);
    all[LARGE] = (unsigned char)rank;
    MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_BYTE, all, (MPI_Count[]){LARGE, 1},
                     (MPI_Aint[]){0, LARGE}, MPI_BYTE, WORLD);
    CHECK(is_marked(all, 7) && all[LARGE] == 1);
}

static void reduce_scatter(void) {
    unsigned char* all = reserve(LARGE);
    unsigned char* mine = reserve(LARGE / 2);
    mark(all, rank + 1);
    MPI_Reduce_scatter_block(all, mine, (int)(LARGE / 2), MPI_BYTE, MPI_BOR, WORLD);
    CHECK(mine[rank == 0 ? 0 : LARGE / 2 - 1] == 3);
}

/* Rank 0 puts, accumulates to, and gets the whole of rank 1's window. */
static void one_sided(void) {
    unsigned char* block = reserve(LARGE);
    MPI_Win window;
    MPI_Win_create_c(block, rank == 1 ? LARGE : 0, 1, MPI_INFO_NULL, WORLD, &window);
    for (int step = 0; step < 3; step++) {
        if (rank == 0)
            mark(block, 1 << step);
        MPI_Win_fence(0, window);
        if (rank == 0 && step == 0)
            MPI_Put_c(block, LARGE, MPI_BYTE, 1, 0, LARGE, MPI_BYTE, window);
        if (rank == 0 && step == 1)
            MPI_Accumulate_c(block, LARGE, MPI_UNSIGNED_CHAR, 1, 0, LARGE, MPI_UNSIGNED_CHAR,
                             MPI_SUM, window);
        if (rank == 0 && step == 2)
            MPI_Get_c(block, LARGE, MPI_BYTE, 1, 0, LARGE, MPI_BYTE, window);
        MPI_Win_fence(0, window);
    }
    CHECK(is_marked(block, 3));
    MPI_Win_free(&window);
}

static void read_file(void) {
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_SELF, "large",
                  MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 0, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_write_at(file, LARGE - 1, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE);
    unsigned char* block = reserve(LARGE);
    MPI_Status status;
    MPI_Count count = 0;
    MPI_File_read_all_c(file, block, LARGE, MPI_BYTE, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK(count == LARGE && is_marked(block, 'x'));
    MPI_File_close(&file);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"far-blocks", far_blocks}, {"own-operation", own_operation},
        {"scatter", scatter},       {"broadcast", broadcast},
        {"allgatherv", allgatherv}, {"reduce-scatter", reduce_scatter},
        {"read-file", read_file},   {"one-sided", one_sided},
    };
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
