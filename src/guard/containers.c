#include "guard/containers.h"

#include "guard/system.h"

#define GUARD MPISECURE_LIBDIR "/mpich-secure/guard.so"

static char* audit_list;
static int (*real_execvp)(const char*, char* const*);

/* In place, because the C library's copy of the environment points to the same text. */
static void leave_audit_list(void) {
    char* kept = audit_list;
    for (const char* entry = audit_list; *entry != '\0';) {
        const char* rest = guard_after(entry, GUARD);
        if (rest != NULL && (*rest == ':' || *rest == '\0')) {
            entry = rest + (*rest == ':');
            continue;
        }
        while (*entry != '\0' && (*kept++ = *entry++) != ':') {
        }
    }
    *kept = '\0';
}

static int execvp_in_container(const char* file, char* const* arguments) {
    if (!guard_exists(GUARD))
        leave_audit_list();
    return real_execvp(file, arguments);
}

bool guard_prepare_for_container(void) {
    static const char* const with_execvp[] = {"bwrap", "ch-run", "chroot", "nsenter", "unshare"};
    const char* name = guard_file_name_of(guard_started_as());
    audit_list = (char*)guard_variable("LD_AUDIT=");
    if (audit_list == NULL)
        return false;
    /* These hand the environment to another program, which enters the container. */
    if (guard_equal(name, "apptainer") || guard_equal(name, "singularity"))
        leave_audit_list();
    for (size_t at = 0; at < sizeof with_execvp / sizeof *with_execvp; at++)
        if (guard_equal(name, with_execvp[at]))
            return true;
    return false;
}

uintptr_t guard_wrap_execvp(uintptr_t real) {
    real_execvp = (typeof(real_execvp))real; /* NOLINT(performance-no-int-to-ptr) */
    return (uintptr_t)execvp_in_container;
}
