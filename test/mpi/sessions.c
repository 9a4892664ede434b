/* Sessions that follow or overlap each other, and MPI_Init among them. */
#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static char* program;

static MPI_Session open_session(void) {
    MPI_Session session = MPI_SESSION_NULL;
    CHECK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
    return session;
}

static void close_session(MPI_Session session) {
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS);
}

static MPI_Group group_of(MPI_Session session, const char* set) {
    MPI_Group group = MPI_GROUP_NULL;
    CHECK(MPI_Group_from_session_pset(session, set, &group) == MPI_SUCCESS);
    return group;
}

/* Frees the group. */
static MPI_Comm comm_of(MPI_Group group, const char* tag) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

/* The ranks from `first` on, in steps of `stride`. */
static MPI_Group subgroup_of(MPI_Session session, int first, int stride) {
    MPI_Group all = group_of(session, "mpi://WORLD");
    MPI_Group some = MPI_GROUP_NULL;
    MPI_Group_range_incl(all, 1, (int[][3]){{first, size - 1, stride}}, &some);
    MPI_Group_free(&all);
    return some;
}

static int rank_in(MPI_Comm comm) {
    int own = 0;
    MPI_Comm_rank(comm, &own);
    return own;
}

static int size_of(MPI_Comm comm) {
    int members = 0;
    MPI_Comm_size(comm, &members);
    return members;
}

static int neighbour(MPI_Comm comm, int step) {
    return (rank_in(comm) + size_of(comm) + step) % size_of(comm);
}

static void count_members(MPI_Comm comm) {
    int members = 1;
    MPI_Allreduce(MPI_IN_PLACE, &members, 1, MPI_INT, MPI_SUM, comm);
    CHECK(members == size_of(comm));
}

static void send_strided(MPI_Comm comm) {
    enum { BYTES = 300000 };
    unsigned char* sent = pattern((size_t)2 * BYTES, rank_in(comm));
    unsigned char* received = zeros(BYTES);
    MPI_Datatype every_other = MPI_DATATYPE_NULL;
    MPI_Type_vector(BYTES, 1, 2, MPI_BYTE, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Sendrecv(sent, 1, every_other, neighbour(comm, 1), 0, received, BYTES, MPI_BYTE,
                 neighbour(comm, -1), 0, comm, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < BYTES; i++)
        CHECK(received[i] == pattern_at(2 * i, neighbour(comm, -1)));
    MPI_Type_free(&every_other);
    free(sent);
    free(received);
}

/* The buffer stays attached, for the end of the session to detach. */
static void send_buffered(MPI_Comm comm) {
    static char buffer[1000];
    int value = rank_in(comm);
    CHECK(MPI_Buffer_attach(buffer, sizeof buffer) == MPI_SUCCESS);
    MPI_Bsend(&value, 1, MPI_INT, neighbour(comm, 1), 0, comm);
    MPI_Recv(&value, 1, MPI_INT, neighbour(comm, -1), 0, comm, MPI_STATUS_IGNORE);
    CHECK(value == neighbour(comm, -1));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature */
static void keep_first(void* in, void* in_out, int* count, MPI_Datatype* type) {
    CHECK(*type == MPI_INT);
    memcpy(in_out, in, (size_t)*count * sizeof(int));
}

static void reduce(MPI_Comm comm) {
    MPI_Op first = MPI_OP_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    int value = rank_in(comm) + 7;
    MPI_Op_create(keep_first, false, &first);
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, first, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Op_free(&first);
    int best[2] = {rank_in(comm), rank_in(comm)};
    MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2INT, MPI_MAXLOC, comm);
    CHECK(value == 7 && best[1] == size_of(comm) - 1);
}

static int count_deletion(MPI_Comm comm, int keyval, void* count, void* state) {
    (void)comm, (void)keyval, (void)state;
    ++*(int*)count;
    return MPI_SUCCESS;
}

/* As in a library, the keyval is made once and outlives its session. */
static void cache_attribute(MPI_Comm comm, int* deletions) {
    static int keyval = MPI_KEYVAL_INVALID;
    if (keyval == MPI_KEYVAL_INVALID)
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, count_deletion, &keyval, NULL);
    MPI_Comm_set_attr(comm, keyval, deletions);
}

static void use_ring_with_attribute(MPI_Comm comm) {
    MPI_Comm ring = MPI_COMM_NULL;
    int deletions = 0;
    int ends[2] = {0};
    MPI_Cart_create(comm, 1, (int[]){size_of(comm)}, (int[]){true}, false, &ring);
    cache_attribute(ring, &deletions);
    MPI_Cart_shift(ring, 0, 1, &ends[0], &ends[1]);
    MPI_Comm_free(&ring);
    CHECK(ends[1] == neighbour(comm, 1) && deletions == 1);
}

static void put(MPI_Comm comm) {
    int exposed = -1;
    const int own = rank_in(comm);
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&own, 1, MPI_INT, neighbour(comm, 1), 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    CHECK(exposed == neighbour(comm, -1));
}

static void write_and_read(MPI_Comm comm) {
    MPI_File file = MPI_FILE_NULL;
    int value = rank_in(comm);
    CHECK(MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                        MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, value, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(comm);
    MPI_File_read_at_all(file, neighbour(comm, 1), &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(MPI_File_close(&file) == MPI_SUCCESS && value == neighbour(comm, 1));
}

static void work(MPI_Comm comm) {
    send_strided(comm);
    reduce(comm);
    use_ring_with_attribute(comm);
    put(comm);
    write_and_read(comm);
}

static void work_in(MPI_Session session) {
    MPI_Comm comm = comm_of(group_of(session, "mpi://WORLD"), "all");
    CHECK(rank_in(comm) == rank && size_of(comm) == size);
    work(comm);
    MPI_Comm_free(&comm);
}

static void whole_session(void) {
    MPI_Session session = open_session();
    work_in(session);
    close_session(session);
}

static void session_of_self(void) {
    MPI_Session session = open_session();
    MPI_Comm self = comm_of(group_of(session, "mpi://SELF"), "self");
    send_strided(self);
    put(self);
    MPI_Comm_free(&self);
    close_session(session);
}

static void whole_world(void) {
    MPI_Init(NULL, NULL);
    work(WORLD);
    MPI_Finalize();
}

static volatile sig_atomic_t signals;

static void count_signal(int number) {
    signals += number == SIGUSR1;
}

static void in_a_row(void) {
    (void)signal(SIGUSR1, count_signal); /* each start puts MPICH's handler before it */
    for (int round = 1; round <= 3; round++) {
        MPI_Session session = open_session();
        MPI_Comm left_over = comm_of(group_of(session, "mpi://WORLD"), "left over");
        send_buffered(left_over);
        work_in(session);
        CHECK(raise(SIGUSR1) == 0 && signals == round);
        close_session(session);
        close_session(open_session());
        session_of_self();
    }
}

static void after_the_world(void) {
    whole_world();
    whole_session();
    whole_session();
}

static void around_the_world(void) {
    whole_session();
    whole_world();
    whole_session();
}

static void overlapping(void) {
    MPI_Session first = open_session();
    MPI_Session second = open_session();
    work_in(first);
    close_session(first);
    int deletions = 0;
    MPI_Init(NULL, NULL);
    cache_attribute(MPI_COMM_SELF, &deletions);
    work(WORLD);
    MPI_Finalize();
    CHECK(deletions == 1);
    work_in(second);
    close_session(second);
    whole_session();
}

/* Rank 0 makes no communicator. */
static void subgroups(void) {
    for (int round = 0; round < 2; round++) {
        MPI_Session session = open_session();
        if (rank != 0) {
            MPI_Comm rest = comm_of(subgroup_of(session, 1, 1), "rest");
            work(rest);
            MPI_Comm_free(&rest);
        }
        close_session(session);
    }
}

static void join_even_and_odd(void) {
    MPI_Session session = open_session();
    MPI_Group own = subgroup_of(session, rank % 2, 2);
    MPI_Group other = subgroup_of(session, 1 - rank % 2, 2);
    MPI_Comm both = MPI_COMM_NULL;
    MPI_Intercomm_create_from_groups(own, 0, other, 0, "both", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                     &both);
    int parity = rank % 2;
    int theirs = -1;
    MPI_Allreduce(&parity, &theirs, 1, MPI_INT, MPI_MAX, both);
    CHECK(theirs == 1 - parity);
    MPI_Comm_free(&both);
    MPI_Group_free(&own);
    MPI_Group_free(&other);
    close_session(session);
}

/* The others end their last session again and again. */
static void one_stays_open(void) {
    MPI_Session outer = rank == 1 ? open_session() : MPI_SESSION_NULL;
    whole_session();
    whole_session();
    join_even_and_odd();
    whole_world();
    whole_session();
    if (rank == 1)
        close_session(outer);
}

static void some_work_alone(void) {
    for (int round = 0; round < size; round++) {
        if (rank == round)
            session_of_self();
        whole_session();
    }
    if (rank < size - 1) {
        session_of_self();
        session_of_self();
    }
    whole_world();
}

static void* thread_with_sessions(void* tag) {
    for (int round = 0; round < 5; round++) {
        MPI_Session session = open_session();
        MPI_Comm comm = comm_of(group_of(session, "mpi://WORLD"), tag);
        count_members(comm);
        MPI_Comm_free(&comm);
        close_session(session);
    }
    return NULL;
}

/* Which finalize is a rank's last is a matter of chance. */
static void threads(void) {
    pthread_t other;
    for (int round = 0; round < 3; round++) {
        CHECK(pthread_create(&other, NULL, thread_with_sessions, "other") == 0);
        thread_with_sessions("main");
        CHECK(pthread_join(other, NULL) == 0);
    }
}

static void merge_and_leave(MPI_Comm relatives) {
    MPI_Comm family = MPI_COMM_NULL;
    MPI_Intercomm_merge(relatives, false, &family);
    send_strided(family);
    MPI_Comm_free(&family);
    MPI_Comm_disconnect(&relatives);
}

static void spawn(void) {
    for (int round = 0; round < 2; round++) {
        MPI_Session session = open_session();
        MPI_Comm comm = comm_of(group_of(session, "mpi://WORLD"), "parents");
        MPI_Comm children = MPI_COMM_NULL;
        MPI_Comm_spawn(program, (char*[]){"child", NULL}, 1, MPI_INFO_NULL, 0, comm, &children,
                       MPI_ERRCODES_IGNORE);
        merge_and_leave(children);
        MPI_Comm_free(&comm);
        close_session(session);
    }
}

/* MPI_Init finds the parents, although a session has started MPI. */
static void child(void) {
    MPI_Session session = open_session();
    MPI_Comm parents = MPI_COMM_NULL;
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&parents);
    merge_and_leave(parents);
    MPI_Finalize();
    close_session(session);
    close_session(open_session());
    exit(EXIT_SUCCESS);
}

static int handled;

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI's signature */
static void note_error(MPI_Session* session, int* error, ...) {
    handled += *session != MPI_SESSION_NULL && class_of(*error) == MPI_ERR_ARG;
}

static void error_handlers(void) {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Session_create_errhandler(note_error, &handler);
    for (int round = 1; round <= 2; round++) {
        MPI_Session session = MPI_SESSION_NULL;
        MPI_Group group = MPI_GROUP_NULL;
        char name[MPI_MAX_PSET_NAME_LEN];
        int length = sizeof name;
        int sets = 0;
        MPI_Session_init(MPI_INFO_NULL, handler, &session);
        MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
        CHECK(MPI_Group_from_session_pset(session, "no such set", &group) != MPI_SUCCESS);
        CHECK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, sets, &length, name) != MPI_SUCCESS);
        CHECK(handled == 2 * round);
        close_session(session);
    }
    MPI_Errhandler_free(&handler);
}

static bool new_session_has_level(const char* expected) {
    MPI_Session session = open_session();
    MPI_Info info = MPI_INFO_NULL;
    char level[MPI_MAX_INFO_VAL] = "";
    int found = false;
    MPI_Session_get_info(session, &info);
    MPI_Info_get(info, "thread_level", sizeof level - 1, level, &found);
    MPI_Info_free(&info);
    close_session(session);
    return strcmp(level, expected) == 0;
}

static void thread_levels(void) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    CHECK(new_session_has_level("MPI_THREAD_FUNNELED"));
    MPI_Finalize();
    CHECK(new_session_has_level("MPI_THREAD_MULTIPLE"));
}

struct usage {
    size_t bytes;
    int descriptors;
    int mappings;
};

static struct usage usage(void) {
    const struct mallinfo2 heap = mallinfo2();
    struct usage used = {heap.uordblks + heap.hblkhd, 0, 0};
    DIR* descriptors = opendir("/proc/self/fd");
    FILE* mappings = fopen("/proc/self/maps", "r");
    CHECK(descriptors != NULL && mappings != NULL);
    while (readdir(descriptors) != NULL)
        used.descriptors++;
    for (int next = 0; next != EOF; next = fgetc(mappings))
        used.mappings += next == '\n';
    CHECK(closedir(descriptors) == 0 && fclose(mappings) == 0);
    return used;
}

/* A pool may grow once, at any time. A leak shows in every stretch of rounds. */
static void no_growth(void) {
    enum { STRETCHES = 4, ROUNDS = 30, BYTES_A_ROUND = 1000 };
    struct usage after = usage();
    bool has_been_level = false;
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        const struct usage before = after;
        for (int round = 0; round < ROUNDS; round++)
            whole_session();
        after = usage();
        printf("bytes from %zu to %zu, mappings from %d to %d\n", before.bytes, after.bytes,
               before.mappings, after.mappings);
        if (after.bytes < before.bytes + (size_t)ROUNDS * BYTES_A_ROUND &&
            after.descriptors == before.descriptors &&
            after.mappings < before.mappings + ROUNDS / 2)
            has_been_level = true;
    }
    CHECK(has_been_level);
    const size_t most = after.bytes + (size_t)ROUNDS * BYTES_A_ROUND;

    /* The control. One descriptor would not do: the socket of a peer that has ended may close. */
    void* volatile leak = malloc((size_t)ROUNDS * BYTES_A_ROUND * 2);
    for (int round = 0; round < ROUNDS; round++)
        CHECK(dup(STDERR_FILENO) >= 0);
    const struct usage during = usage();
    CHECK(during.bytes > most && during.descriptors > after.descriptors);
    free(leak);
}

static void counters_go_on(void) {
    MPI_T_pvar_session variables;
    MPI_T_pvar_handle handle;
    int unused = 0;
    int index = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &unused);
    CHECK(MPI_T_pvar_get_index("secure_records_sealed", MPI_T_PVAR_CLASS_COUNTER, &index) ==
          MPI_SUCCESS);
    MPI_T_pvar_session_create(&variables);
    MPI_T_pvar_handle_alloc(variables, index, NULL, &handle, &unused);
    MPI_T_pvar_start(variables, handle);
    unsigned long long records[2] = {0};
    whole_world();
    MPI_T_pvar_read(variables, handle, &records[0]);
    whole_session();
    MPI_T_pvar_read(variables, handle, &records[1]);
    CHECK(records[0] > 0 && records[1] > records[0]);
}

/* For note_keys.c. */
static void note_keys(void) {
    setenv("KEY_NOTES", "first", true);
    whole_world();
    setenv("KEY_NOTES", "second", true);
    whole_session();
}

static void leave_abruptly(void) {
    whole_session();
    whole_session();
    if (rank == 0)
        execlp("echo", "echo", "passed", NULL);
    _exit(rank == 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void desert_later(void) {
    whole_session();
    open_session();
    if (rank == 1)
        _exit(EXIT_SUCCESS);
    for (;;)
        pause();
}

/* Waits outside MPI, until another rank says the same. */
static void meet_outside(const char* pipe, bool writes) {
    CHECK(mkfifo(pipe, S_IRUSR | S_IWUSR) == 0 || errno == EEXIST);
    const int end = open(pipe, writes ? O_WRONLY : O_RDONLY);
    CHECK(end >= 0 && close(end) == 0 && (writes || unlink(pipe) == 0));
}

static void work_in_subgroup(int first) {
    MPI_Session session = open_session();
    MPI_Comm rest = comm_of(subgroup_of(session, first, 1), "rest");
    work(rest);
    MPI_Comm_free(&rest);
    close_session(session);
}

static void first_makes_no_call(void) {
    if (rank != 0)
        work_in_subgroup(1);
    else
        puts("passed");
    exit(EXIT_SUCCESS);
}

/* Rank 1 starts only once rank 0 has had a whole session. */
static void take_turns(void) {
    if (rank == 0)
        session_of_self();
    if (rank <= 1)
        meet_outside("turn", rank == 0);
    whole_session();
}

/* Rank 1 closes its session only once rank 0 has closed its own, and later the same for MPI_Init.
 */
static void close_in_turn(void) {
    MPI_Session session = open_session();
    work_in(session);
    if (rank == 1)
        meet_outside("first", false);
    close_session(session);
    if (rank == 0)
        meet_outside("first", true);

    session = rank == 1 ? open_session() : MPI_SESSION_NULL;
    whole_world();
    if (rank <= 1)
        meet_outside("second", rank == 0);
    if (rank == 1)
        close_session(session);
}

/* The others go on for long enough to notice that rank 0 has gone. */
static void first_leaves_early(void) {
    MPI_Session outer = rank != 0 ? open_session() : MPI_SESSION_NULL;
    whole_session();
    if (rank == 0) {
        CHECK(mkfifo("gone", S_IRUSR | S_IWUSR) == 0 || errno == EEXIST);
        CHECK(open("gone", O_WRONLY) >= 0 && puts("passed") >= 0 && fflush(stdout) == 0);
        _exit(EXIT_SUCCESS);
    }
    if (rank == 1) {
        char byte = 0;
        CHECK(mkfifo("gone", S_IRUSR | S_IWUSR) == 0 || errno == EEXIST);
        CHECK(read(open("gone", O_RDONLY), &byte, 1) == 0 && unlink("gone") == 0);
    }
    MPI_Comm rest = comm_of(subgroup_of(outer, 1, 1), "rest");
    for (int poll = 0, found = 0; poll < 100000; poll++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, rest, &found, MPI_STATUS_IGNORE);
    work(rest);
    MPI_Comm_free(&rest);
    close_session(outer);
    exit(EXIT_SUCCESS);
}

/* Rank 0 is in MPI_Init while rank 1 still needs it for a message. */
static void send_across_init(void) {
    MPI_Session session = open_session();
    MPI_Comm comm = comm_of(group_of(session, "mpi://WORLD"), "all");
    static char message[1 << 20];
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Issend(message, sizeof message, MPI_CHAR, 1, 0, comm, &request);
    if (rank == 1)
        MPI_Recv(message, sizeof message, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
    whole_world();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    close_session(session);
}

static void many_left_over(void) {
    enum { MORE_THAN_THERE_ARE_CONTEXTS = 2100 };
    for (int round = 0; round < MORE_THAN_THERE_ARE_CONTEXTS; round++) {
        MPI_Session session = open_session();
        comm_of(group_of(session, "mpi://WORLD"), "left over");
        close_session(session);
    }
}

/* The next session's window gets the same context. */
static void window_left_over(void) {
    static int exposed[2];
    for (int round = 0; round < 2; round++) {
        MPI_Session session = open_session();
        MPI_Comm comm = comm_of(group_of(session, "mpi://WORLD"), "window");
        MPI_Win window = MPI_WIN_NULL;
        const int value = round + 1;
        MPI_Win_create(&exposed[round], sizeof *exposed, 1, MPI_INFO_NULL, comm, &window);
        MPI_Win_lock(MPI_LOCK_SHARED, neighbour(comm, 1), 0, window);
        MPI_Put(&value, 1, MPI_INT, neighbour(comm, 1), 0, 1, MPI_INT, window);
        MPI_Win_unlock(neighbour(comm, 1), window);
        MPI_Barrier(comm);
        close_session(session);
    }
    CHECK(exposed[0] == 1 && exposed[1] == 2);
}

static void last_never_starts(void) {
    if (rank < size - 1)
        whole_session();
}

static void last_never_returns(void) {
    whole_session();
    last_never_starts();
}

/* Some cases must know it before their first MPI call. */
static int number_from(const char* variable, int otherwise) {
    const char* text = getenv(variable);
    return text != NULL ? (int)strtol(text, NULL, 10) : otherwise;
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"in-a-row", in_a_row},
                                             {"after-the-world", after_the_world},
                                             {"around-the-world", around_the_world},
                                             {"overlapping", overlapping},
                                             {"subgroups", subgroups},
                                             {"one-stays-open", one_stays_open},
                                             {"some-work-alone", some_work_alone},
                                             {"threads", threads},
                                             {"spawn", spawn},
                                             {"child", child},
                                             {"error-handlers", error_handlers},
                                             {"thread-levels", thread_levels},
                                             {"no-growth", no_growth},
                                             {"counters-go-on", counters_go_on},
                                             {"note-keys", note_keys},
                                             {"leave-abruptly", leave_abruptly},
                                             {"desert-later", desert_later},
                                             {"first-makes-no-call", first_makes_no_call},
                                             {"take-turns", take_turns},
                                             {"close-in-turn", close_in_turn},
                                             {"first-leaves-early", first_leaves_early},
                                             {"send-across-init", send_across_init},
                                             {"many-left-over", many_left_over},
                                             {"window-left-over", window_left_over},
                                             {"last-never-starts", last_never_starts},
                                             {"last-never-returns", last_never_returns}};
    program = argv[0];
    rank = number_from("PMI_RANK", number_from("PMIX_RANK", 0));
    size = number_from("PMI_SIZE",
                       number_from("OMPI_COMM_WORLD_SIZE", number_from("SLURM_STEP_NUM_TASKS", 1)));
    CHECK(argc == 2);
    find_case(argv[1], cases, COUNT_OF(cases))->run();
    say_passed();
    return EXIT_SUCCESS;
}
