/* Threads, forked children and spawned worlds. */
#include "check.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static char* program;

static void exchange(MPI_Comm comm, int peer, int tag, int bytes) {
    unsigned char* out = pattern((size_t)bytes, tag);
    unsigned char* in = zeros((size_t)bytes);
    MPI_Sendrecv(out, bytes, MPI_BYTE, peer, tag, in, bytes, MPI_BYTE, peer, tag, comm,
                 MPI_STATUS_IGNORE);
    CHECK(is_pattern(in, (size_t)bytes, tag));
    free(out);
    free(in);
}

static void* exchange_many(void* tag) {
    for (int i = 0; i < 100; i++)
        exchange(WORLD, 1 - rank, *(int*)tag, i * i * 7);
    return NULL;
}

static void threads(void) {
    int tags[] = {0, 1, 2};
    pthread_t ids[COUNT_OF(tags)];
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        CHECK(pthread_create(&ids[i], NULL, exchange_many, &tags[i]) == 0);
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        pthread_join(ids[i], NULL);
}

/* During a transfer. The child's send must fail, and must not arrive. */
static void forks(void) {
    enum { BYTES = 8000000 };
    unsigned char* data = pattern(BYTES, rank);
    MPI_Request request = MPI_REQUEST_NULL;
    int status = 0;
    if (rank == 0)
        MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
    else
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    CHECK(system("exit 0") == 0); /* NOLINT(cert-env33-c): it is what is tested */
    const pid_t child = fork();
    if (child == 0) {
        MPI_Send(data, 1, MPI_BYTE, 1 - rank, 9, WORLD);
        _exit(EXIT_SUCCESS);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(is_pattern(data, BYTES, 0));
    MPI_Barrier(WORLD);
    MPI_Iprobe(1 - rank, 9, WORLD, &status, MPI_STATUS_IGNORE);
    CHECK(!status);
    free(data);
}

static void work_with(MPI_Comm other_world, bool disconnect) {
    MPI_Comm merged = MPI_COMM_NULL;
    int members = 1;
    exchange(other_world, rank, 1, 300000);
    MPI_Intercomm_merge(other_world, 0, &merged);
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, merged);
    CHECK(members == 2 * size);
    MPI_Comm_free(&merged);
    if (disconnect)
        MPI_Comm_disconnect(&other_world);
}

/* The last world is still connected at MPI_Finalize. */
static void spawn(void) {
    for (int round = 0; round < 3; round++) {
        MPI_Comm children = MPI_COMM_NULL;
        char* arguments[] = {round < 2 ? "child" : "connected-child", NULL};
        MPI_Comm_spawn(program, arguments, size, MPI_INFO_NULL, 0, WORLD, &children,
                       MPI_ERRCODES_IGNORE);
        work_with(children, round < 2);
    }
}

/* Both worlds go on until there is a file named "done". */
static void spawn_and_wait(void) {
    MPI_Comm children = MPI_COMM_NULL;
    char* arguments[] = {"child", NULL};
    MPI_Comm_spawn(program, arguments, size, MPI_INFO_NULL, 0, WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    printf("ready: rank %d is process %d\n", rank, getpid());
    while (access("done", F_OK) != 0)
        usleep(100000);
    work_with(children, true);
}

/* The two worlds count the nodes of such a communicator differently. */
static void sum_with(MPI_Comm other_world, int high) {
    MPI_Comm merged = MPI_COMM_NULL;
    double sums[] = {1, 2, 3, 4};
    int members = 0;
    MPI_Intercomm_merge(other_world, high, &merged);
    MPI_Comm_size(merged, &members);
    MPI_Allreduce(MPI_IN_PLACE, sums, COUNT_OF(sums), MPI_DOUBLE, MPI_SUM, merged);
    CHECK(sums[0] == members && sums[3] == 4 * members);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other_world);
}

static void spawn_one(void) {
    MPI_Comm child = MPI_COMM_NULL;
    MPI_Comm_spawn(program, (char*[]){"only-child", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &child,
                   MPI_ERRCODES_IGNORE);
    sum_with(child, 0);
}

static void universe(void) {
    int* processes = NULL;
    int found = false;
    MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, &processes, &found);
    CHECK(found && *processes == size);
}

static MPI_Comm parent(void) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_get_parent(&comm);
    return comm;
}

static void child(void) {
    work_with(parent(), true);
}

static void connected_child(void) {
    work_with(parent(), false);
}

static void only_child(void) {
    sum_with(parent(), 1);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {
        {"threads", threads},     {"forks", forks},
        {"spawn", spawn},         {"spawn-and-wait", spawn_and_wait},
        {"child", child},         {"connected-child", connected_child},
        {"spawn-one", spawn_one}, {"only-child", only_child},
        {"universe", universe}};
    program = argv[0];
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_MULTIPLE);
}
