/* Ways for a job to end, and spawns that try mpiexec. The last rank is the one that fails. */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static char* program;

/* The others go on sending to it, so they notice that it has gone. */
static void await_last_rank(void) {
    MPI_Barrier(WORLD);
    while (rank != size - 1)
        MPI_Ssend(NULL, 0, MPI_BYTE, size - 1, 0, WORLD);
}

static void exit_5(void) {
    await_last_rank();
    _exit(5);
}

static void exit_0(void) {
    await_last_rank();
    _exit(0);
}

static void killed(void) {
    await_last_rank();
    (void)raise(SIGUSR2);
}

static void abort_with(int code) {
    printf("rank %d was here\n", rank);
    await_last_rank();
    for (int line = 0; line < 2000; line++)
        printf("line %d of a long report\n", line);
    printf("last words\n");
    (void)fputs("last complaint\n", stderr);
    MPI_Abort(WORLD, code);
}

static void abort_6(void) {
    abort_with(6);
}

static void abort_256(void) {
    abort_with(256);
}

static void closes_descriptors(void) {
    await_last_rank();
    close((int)strtol(getenv("PMI_FD"), NULL, 10)); /* NOLINT(clang-analyzer-core.NonNull*) */
    for (;;)
        pause();
}

static void nodes(void) {
    MPI_Comm node = MPI_COMM_NULL;
    int first = rank;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Bcast(&first, 1, MPI_INT, 0, node);
    int* firsts = zeros((size_t)size * sizeof *firsts);
    MPI_Gather(&first, 1, MPI_INT, firsts, 1, MPI_INT, 0, WORLD);
    static char line[BUFSIZ]; /* other jobs may print at the same time */
    (void)setvbuf(stdout, line, _IOLBF, sizeof line);
    for (int other = 0; rank == 0 && other < size; other++)
        printf("%d%c", firsts[other], other == size - 1 ? '\n' : ' ');
    free(firsts);
    MPI_Comm_free(&node);
}

static void spawn_and_leave(const char* command, char** arguments, MPI_Info info) {
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Comm_spawn(command, arguments, 1, info, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Barrier(children);
    MPI_Comm_disconnect(&children);
}

static void child(void) {
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);
    MPI_Barrier(parent);
    MPI_Comm_disconnect(&parent);
}

/* $CHILD is a shell command, and $CHILD_HOSTS the key "hosts". The command's arguments are this
 * program, then $CHILD_WORDS copies of $CHILD_WORD. */
static void spawn_shell(void) {
    const char* count = getenv("CHILD_WORDS");
    const size_t words = count ? strtoul(count, NULL, 10) : 0;
    char** arguments = zeros((words + 4) * sizeof *arguments);
    arguments[0] = "-c";
    arguments[1] = getenv("CHILD");
    arguments[2] = program;
    for (size_t word = 0; word < words; word++)
        arguments[3 + word] = getenv("CHILD_WORD");
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    if (getenv("CHILD_HOSTS"))
        MPI_Info_set(info, "hosts", getenv("CHILD_HOSTS"));
    spawn_and_leave("sh", arguments, info);
    MPI_Info_free(&info);
    free(arguments);
}

/* $SPAWNS times. $PROBE runs after the tenth and after the last. */
static void spawn_often(void) {
    const char* count = getenv("SPAWNS");
    const long spawns = count ? strtol(count, NULL, 10) : 0;
    for (long done = 1; done <= spawns; done++) {
        spawn_and_leave(program, (char*[]){"child", NULL}, MPI_INFO_NULL);
        if (done == 10 || done == spawns)
            CHECK(system(getenv("PROBE")) == 0); /* NOLINT(cert-env33-c): it is the test's */
    }
}

static void spawn_and_die(void) {
    MPI_Comm children = MPI_COMM_NULL;
    MPI_Comm_spawn(program, (char*[]){"idle", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &children,
                   MPI_ERRCODES_IGNORE);
    MPI_Barrier(children);
    _exit(4);
}

static void start_program(void) {
    MPI_Barrier(WORLD);
    CHECK(system(getenv("CHILD")) == 0); /* NOLINT(cert-env33-c): it is the test's */
    MPI_Barrier(WORLD);
}

static void idle(void) {
    MPI_Comm parent = MPI_COMM_NULL;
    MPI_Comm_get_parent(&parent);
    printf("ready: rank %d is process %d\n", rank, getpid());
    MPI_Barrier(parent);
    for (;;)
        pause();
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"exit-5", exit_5},
                                             {"exit-0", exit_0},
                                             {"killed", killed},
                                             {"abort-6", abort_6},
                                             {"abort-256", abort_256},
                                             {"closes-descriptors", closes_descriptors},
                                             {"nodes", nodes},
                                             {"child", child},
                                             {"idle", idle},
                                             {"start-program", start_program},
                                             {"spawn-shell", spawn_shell},
                                             {"spawn-often", spawn_often},
                                             {"spawn-and-die", spawn_and_die}};
    program = argv[0];
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
