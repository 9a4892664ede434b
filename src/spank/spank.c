/* A plugin for Slurm (see spank(8)) that starts every task under the guard, whatever the user
 * exports. See doc/administering.md. */
#include <errno.h>
#include <slurm/spank.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define GUARD MPISECURE_LIBDIR "/mpich-secure/guard.so"

SPANK_PLUGIN(mpich_secure, 1)

static bool set(spank_t task, const char* name, const char* value) {
    const spank_err_t result = spank_setenv(task, name, value, 1);
    if (result != ESPANK_SUCCESS)
        slurm_error("mpich-secure: cannot set %s: %s", name, spank_strerror(result));
    return result == ESPANK_SUCCESS;
}

/* The user's own audit libraries, such as a profiler's, stay. */
static bool add_guard(spank_t task) {
    enum { LONGEST_LIST = 32768 };
    static char theirs[LONGEST_LIST];
    static char list[sizeof GUARD + LONGEST_LIST];
    const spank_err_t result = spank_getenv(task, "LD_AUDIT", theirs, sizeof theirs);
    if (result != ESPANK_SUCCESS && result != ESPANK_ENV_NOEXIST) {
        slurm_error("mpich-secure: cannot read LD_AUDIT: %s", spank_strerror(result));
        return false;
    }
    char* end = stpcpy(list, GUARD);
    char* rest = result == ESPANK_SUCCESS ? theirs : NULL;
    for (const char* library = strsep(&rest, ":"); library != NULL; library = strsep(&rest, ":"))
        if (*library != '\0' && strcmp(library, GUARD) != 0)
            end = stpcpy(stpcpy(end, ":"), library);
    return set(task, "LD_AUDIT", list);
}

/* Slurm calls this as the user, just before it runs a task or a batch script. */
/* NOLINTNEXTLINE(readability-non-const-parameter): <slurm/spank.h> declares it */
int slurm_spank_task_init(spank_t task, int count, char* arguments[]) {
    if (count > 0) {
        slurm_error("mpich-secure: the plugin takes no argument, but plugstack.conf gives it %s",
                    arguments[0]);
        return -1;
    }
    /* The loader would only complain, and run the task without it. */
    if (access(GUARD, R_OK) != 0) {
        slurm_error("mpich-secure: no task may start without the guard %s: %s", GUARD,
                    strerror(errno));
        return -1;
    }
    return add_guard(task) ? 0 : -1;
}
