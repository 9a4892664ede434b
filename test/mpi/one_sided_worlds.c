/* Two parents and two children split by host, and share a window with their neighbours. */
#include "worlds.h"

static void expect_shared_window(MPI_Comm host) {
    char* own_name = NULL;
    int ranks = 0;
    int length = 0;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm_size(host, &ranks);
    MPI_Win_allocate_shared(MPI_MAX_PROCESSOR_NAME, 1, NO_INFO, host, &own_name, &window);
    MPI_Get_processor_name(own_name, &length);
    MPI_Win_fence(0, window);
    for (int neighbour = 0; neighbour < ranks; neighbour++) {
        const char* name = NULL;
        MPI_Aint bytes = 0;
        int unit = 0;
        MPI_Win_shared_query(window, neighbour, &bytes, &unit, &name);
        CHECK(bytes == MPI_MAX_PROCESSOR_NAME && strcmp(name, own_name) == 0);
    }
    MPI_Win_free(&window);
}

/* On an inter-communicator, each side learns the name of the other's host. */
static void expect_same_host(MPI_Comm pair) {
    char own[MPI_MAX_PROCESSOR_NAME] = "";
    char other[MPI_MAX_PROCESSOR_NAME] = "";
    int length = 0;
    MPI_Get_processor_name(own, &length);
    MPI_Allreduce(own, other, sizeof own, MPI_BYTE, MPI_BOR, pair);
    CHECK(strcmp(own, other) == 0);
}

static void split_with_children(char* name, int on_each_host) {
    MPI_Comm both = parents();
    const bool is_child = both != MPI_COMM_NULL;
    if (!is_child) {
        MPI_Info info = NO_INFO;
        MPI_Info_create(&info);
        if (getenv("CHILDREN_ON") != NULL)
            MPI_Info_set(info, "hosts", getenv("CHILDREN_ON"));
        char* program = realpath("/proc/self/exe", NULL);
        MPI_Comm_spawn(program, (char*[]){name, NULL}, 2, info, 0, WORLD, &both,
                       MPI_ERRCODES_IGNORE);
        free(program);
        MPI_Info_free(&info);
    }
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(both, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &host);
    expect_same_host(host);
    MPI_Comm_free(&host);

    MPI_Comm merged = MPI_COMM_NULL;
    int ranks = 0;
    MPI_Intercomm_merge(both, is_child, &merged);
    MPI_Comm_split_type(merged, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &host);
    MPI_Comm_size(host, &ranks);
    CHECK(ranks == on_each_host);
    expect_shared_window(host);
    MPI_Comm_free(&host);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&both);
}

static void one_host(void) {
    split_with_children("one-host", 4);
}

static void two_hosts(void) {
    split_with_children("two-hosts", 2);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"one-host", one_host}, {"two-hosts", two_hosts}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
