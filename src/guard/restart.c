#include "guard/restart.h"

#include "guard/system.h"

#include <fcntl.h>
#include <sys/stat.h>

enum { LONGEST_COMMAND = 8 << 20 }; /* more than Linux allows */

/* As the kernel got them. The loader's own are gone from argv if it was run as a command. */
static char** original_arguments(void) {
    char* text = guard_allocate(LONGEST_COMMAND);
    const long file = guard_open("/proc/self/cmdline", O_RDONLY);
    if (file < 0)
        return NULL;
    long size = 0;
    for (long got = 1; text != NULL && got > 0; size += got > 0 ? got : 0)
        got = SYSTEM_CALL(SYS_read, file, (long)(text + size), LONGEST_COMMAND - 1 - size);
    SYSTEM_CALL(SYS_close, file);
    char** arguments = size > 0 ? guard_allocate(((size_t)size + 1) * sizeof(char*)) : NULL;
    for (size_t at = 0, count = 0; arguments != NULL && at < (size_t)size;
         at += guard_length(text + at) + 1)
        arguments[count++] = text + at;
    return arguments;
}

static bool same_file(const char* one, const char* other) {
    struct stat about[2];
    return SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, (long)one, (long)&about[0]) == 0 &&
           SYSTEM_CALL(SYS_newfstatat, AT_FDCWD, (long)other, (long)&about[1]) == 0 &&
           /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel's */
           about[0].st_dev == about[1].st_dev && about[0].st_ino == about[1].st_ino;
}

/* By the path that it was started with, if possible, since that names the process. */
static const char* program_path(void) {
    const char* const running = "/proc/self/exe";
    return same_file(guard_started_as(), running) ? guard_started_as() : running;
}

void guard_restart_with(char* variable, char* another) {
    const size_t size = guard_environment_size();
    char** environment = guard_allocate((size + 3) * sizeof(char*));
    char** arguments = original_arguments();
    if (environment == NULL || arguments == NULL)
        return;
    for (size_t at = 0; at < size; at++)
        environment[at] = guard_environment[at];
    environment[size] = variable != NULL ? variable : another;
    environment[size + 1] = variable != NULL ? another : NULL;
    SYSTEM_CALL(SYS_execve, (long)program_path(), (long)arguments, (long)environment);
}
