/* Messages for the user, and the end of a job that cannot go on. */
#include "bootstrap/lone_process.h"
#include "bootstrap/pmix_client.h"
#include "bootstrap/singleton.h"
#include "runtime/upcalls.h"
#include "secure_impl.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

static void note(const char* message, const char* advice) {
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    /* In one write, as print_line.h explains. There may be no memory to allocate. */
    static const char format[] = "mpich-secure: rank %d on %s: %s%s\n";
    char line[PIPE_BUF];
    if (snprintf(line, sizeof line, format, MPIR_Process.rank, host, message, advice) < PIPE_BUF)
        (void)fputs(line, stderr);
    else
        (void)fprintf(stderr, format, MPIR_Process.rank, host, message, advice);
    (void)fflush(stderr);
}

void mpisecure_upcall_note(const char* message) {
    note(message, "");
}

int MPIDI_SECURE_error(int error_class, const char* message) {
    return MPIR_Err_create_code(MPI_SUCCESS, MPIR_ERR_RECOVERABLE, __func__, __LINE__, error_class,
                                "**fail", "**fail %s", message);
}

int MPIDI_SECURE_error_if(int error_class, const char* failure) {
    enum { MOST_OF_AN_ERROR = 200 };
    if (failure == NULL)
        return MPI_SUCCESS;
    /* MPICH cuts the text of an error short, and the remedy is at its end. */
    if (strlen(failure) > MOST_OF_AN_ERROR)
        mpisecure_upcall_note(failure);
    return MPIDI_SECURE_error(error_class, failure);
}

void* MPIDI_SECURE_allocate(size_t size) {
    void* memory = MPL_malloc(size, MPL_MEM_OTHER);
    if (memory == NULL)
        mpisecure_out_of_memory();
    return memory;
}

/* Called where MPICH makes a request. Few of its callers could pass an error on. */
void MPIDI_SECURE_out_of_requests(void) {
    if (MPIR_Request_mem[0].indirect_size < REQUEST_NUM_BLOCKS)
        mpisecure_out_of_memory();
    char message[128] = "";
    (void)snprintf(message, sizeof message,
                   "too many requests: a process can have %d at once; complete or free some "
                   "before starting more",
                   MPIDI_SECURE_MAX_REQUESTS);
    mpisecure_upcall_fail(message);
}

/* Another launcher than ours may exit as soon as it hears of an abort, and drop later output. */
static void wait_until_stderr_is_read(void) {
    struct stat about;
    if (fstat(STDERR_FILENO, &about) != 0 || !S_ISFIFO(about.st_mode))
        return;
    int unread = 0;
    for (int tries = 0; tries < 1000; tries++) {
        if (ioctl(STDERR_FILENO, FIONREAD, &unread) != 0 || unread == 0)
            return;
        usleep(1000);
    }
}

enum { NOT_ABORTING = -1, STATUS_MASK = 0xff };
static _Atomic int abort_status = NOT_ABORTING;

void MPIDI_SECURE_exit_if_aborting(void) {
    if (abort_status != NOT_ABORTING)
        _exit(abort_status);
}

/* On any communicator, it ends the whole job: the other ranks could not finalize without this one.
 * The launcher may kill every rank as soon as it is told, so that comes last. */
void MPIDI_SECURE_abort(int code, const char* message) {
    MPIDI_SECURE_exit_if_aborting();
    mpisecure_note_abort();
    if (MPIR_CVAR_COREDUMP_ON_ABORT)
        abort();
    /* An exit status has eight bits, and the code 256 must not look like success. */
    if (code != 0 && (code & STATUS_MASK) == 0)
        code = EXIT_FAILURE;
    /* A child shares its parent's connection to the process manager, and must not use it. */
    if (mpisecure_in_forked_child())
        _exit(code);
    wait_until_stderr_is_read();
    if (MPIR_Process.size > 1)
        MPIR_pmi_abort(code, message);
    if (MPIR_Process.size > 1 || mpisecure_singleton_has_mpiexec())
        _exit(code);
    /* A job of one process ends with it, so exit handlers may flush its files. One that calls MPI
     * ends the process, or connected jobs would take this for a normal end. */
    abort_status = code & STATUS_MASK;
    MPL_atomic_store_int(&MPIR_Process.mpich_state, MPICH_MPI_STATE__UNINITIALIZED);
    exit(code);
}

void MPIDI_SECURE_prepare_abort(void) {
    int spawned = 0;
    mpisecure_find_own_launcher();
    if (!MPIR_Errutil_is_initialized() && MPIR_Process.size == 0 && getenv("PMI_FD") != NULL &&
        PMI_Init(&spawned) == PMI_SUCCESS)
        PMI_Get_size(&MPIR_Process.size);
}

void MPIDI_SECURE_abort_without_comm(int code) {
    MPIDI_SECURE_prepare_abort();
    MPID_Abort(NULL, MPI_SUCCESS, code,
               MPIR_Errutil_is_initialized()
                   ? "application called MPI_Abort with an invalid communicator"
                   : "application called MPI_Abort while MPI was not running");
}

/* Whatever the error handler says: MPICH's collectives, and many programs, carry on
 * after an error that is only returned. */
void mpisecure_upcall_fail(const char* message) {
    note(message, mpisecure_pmix_advice());
    mpisecure_note_failure(message);
    if (!mpisecure_in_forked_child())
        MPID_Abort(MPIR_Process.comm_world, MPIDI_SECURE_error(MPI_ERR_OTHER, message),
                   EXIT_FAILURE, "Fatal error in mpich-secure");
    _exit(EXIT_FAILURE);
}

void MPIDI_SECURE_check(int mpi_errno) {
    if (mpi_errno == MPI_SUCCESS)
        return;
    char message[MPI_MAX_ERROR_STRING] = "";
    MPIR_Err_get_string(mpi_errno, message, sizeof message, NULL);
    mpisecure_upcall_fail(message);
}
