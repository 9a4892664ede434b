/* Making and freeing communicators and windows, and collective file I/O. */
#include "wide.h"

static void duplicate(struct state* s) {
    MPI_Comm_dup(WORLD, &s->comm);
    MPI_Comm_free(&s->comm);
}

static void split(struct state* s) {
    MPI_Comm_split(WORLD, 0, s->other, &s->comm);
    MPI_Comm_free(&s->comm);
}

static void create(struct state* s) {
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_create(WORLD, group, &s->comm);
    MPI_Group_free(&group);
    MPI_Comm_free(&s->comm);
}

static void create_window(struct state* s) {
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_create(s->incoming, s->bytes, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_free(&window);
}

static void allocate_window(struct state* s) {
    MPI_Win window = MPI_WIN_NULL;
    void* memory = NULL;
    MPI_Win_allocate(s->bytes, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_free(&window);
}

static void write_all(struct state* s) {
    MPI_File_write_at_all(s->file, 0, s->outgoing, s->bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void read_all(struct state* s) {
    MPI_File_read_at_all(s->file, 0, s->incoming, s->bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

/* In the working folder. The ranks' pieces of 1 KiB alternate. */
static void open_file(struct state* s) {
    enum { PIECE = 1024 };
    if (MPI_File_open(WORLD, "wide.tmp", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                      MPI_INFO_NULL, &s->file) != MPI_SUCCESS)
        stop("cannot make the file wide.tmp");
    MPI_Type_vector(s->bytes / PIECE + 1, PIECE, 2 * PIECE, MPI_BYTE, &s->type);
    MPI_Type_commit(&s->type);
    MPI_File_set_view(s->file, (MPI_Offset)s->rank * PIECE, MPI_BYTE, s->type, "native",
                      MPI_INFO_NULL);
    write_all(s);
}

const struct test object_tests[] = {
    {"comm-dup", duplicate, NULL},           {"comm-split", split, NULL},
    {"comm-create", create, NULL},           {"win-create", create_window, NULL},
    {"win-allocate", allocate_window, NULL}, {"file-write-all", write_all, open_file},
    {"file-read-all", read_all, open_file},  {NULL, NULL, NULL},
};
