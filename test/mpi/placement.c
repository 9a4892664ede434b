/* What a rank has learnt from its launcher. */
#include "check.h"

static int attribute(int key) {
    const int* value = NULL;
    int found = 0;
    MPI_Comm_get_attr(WORLD, key, &value, &found);
    return found ? *value : -1;
}

static void show(void) {
    MPI_Comm node = MPI_COMM_NULL;
    int on_node = 0;
    int first = rank;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &on_node);
    MPI_Bcast(&first, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
    printf("rank %d of %d: %d on the node of rank %d, application %d, universe %d\n", rank, size,
           on_node, first, attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
}

/* Two ranks, each bound to a processor of its own. */
static void split_by_hardware(void) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Comm same = MPI_COMM_NULL;
    int sharing = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", "hwthread");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &same);
    CHECK(same != MPI_COMM_NULL);
    MPI_Comm_size(same, &sharing);
    CHECK(sharing == 1);
    MPI_Comm_free(&same);
    MPI_Info_free(&info);
}

/* The others wait for the last rank. */
static void abort_job(void) {
    if (rank == size - 1)
        MPI_Abort(WORLD, 7);
    MPI_Barrier(WORLD);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"show", show}, {"hardware", split_by_hardware}, {"abort", abort_job}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
