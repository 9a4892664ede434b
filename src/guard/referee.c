#include "guard/referee.h"

#include "guard/system.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Without these variables the referee can load no MPI, and so never needs a referee itself. */
static void become_referee(const char* subject, long output) {
    const char* const arguments[] = {MPISECURE_REFEREE, subject, NULL};
    char** kept = guard_environment;
    for (char** entry = guard_environment; *entry != NULL; entry++)
        if (guard_after(*entry, "LD_AUDIT=") == NULL &&
            guard_after(*entry, "LD_PRELOAD=") == NULL &&
            guard_after(*entry, "LD_TRACE_LOADED_OBJECTS=") == NULL)
            *kept++ = *entry;
    *kept = NULL;
    SYSTEM_CALL(SYS_dup3, output, STDOUT_FILENO);
    SYSTEM_CALL(SYS_fcntl, STDOUT_FILENO, F_SETFD, 0);
    SYSTEM_CALL(SYS_execve, (long)arguments[0], (long)arguments, (long)guard_environment);
    SYSTEM_CALL(SYS_exit_group, 1);
}

/* Gives 'y', 'n' or zero. That comes through a pipe, since the program may reap its children. */
static char ask(const char* subject) {
    int ends[2] = {-1, -1};
    char answer = 0;
    if (SYSTEM_CALL(SYS_pipe2, (long)ends, O_CLOEXEC) != 0)
        return answer;
    const long child = SYSTEM_CALL(SYS_clone, SIGCHLD);
    if (child == 0)
        become_referee(subject, ends[1]);
    SYSTEM_CALL(SYS_close, ends[1]);
    while (SYSTEM_CALL(SYS_read, ends[0], (long)&answer, 1) == -EINTR) {
    }
    SYSTEM_CALL(SYS_close, ends[0]);
    while (child > 0 && SYSTEM_CALL(SYS_wait4, child) == -EINTR) {
    }
    return answer;
}

bool guard_other_mpi_is_allowed(void) {
    const bool anything_is_set = guard_variable("MPIR_CVAR_CH4_SECURE_ALLOW_OTHER_MPI=") != NULL ||
                                 guard_variable("MPIR_PARAM_CH4_SECURE_ALLOW_OTHER_MPI=") != NULL ||
                                 guard_variable("MPICH_CH4_SECURE_ALLOW_OTHER_MPI=") != NULL ||
                                 guard_exists(MPISECURE_POLICY);
    static char answer; /* the loader holds its lock */
    if (anything_is_set && answer == 0)
        answer = ask(NULL);
    return answer == 'y';
}

bool guard_launcher_must_give_way(void) {
    return ask("--launcher") == 'y';
}

void guard_report_other_mpi(const char* library) {
    static const char unanswered[] =
        "mpich-secure: this program is stopped, because it loads another MPI library, which would "
        "not encrypt. To say more, " MPISECURE_REFEREE " would have to run\n";
    const char answer = ask(library);
    if (answer == 'y')
        return;
    if (answer != 'n')
        SYSTEM_CALL(SYS_write, STDERR_FILENO, (long)unanswered, sizeof unanswered - 1);
    SYSTEM_CALL(SYS_exit_group, 1);
}
