#include "guard/restart.h"

#include "guard/system.h"

#include <fcntl.h>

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

/* By the path that it was started with, if possible, since that names the process. */
static const char* program_path(void) {
    return guard_same_file(guard_started_as(), RUNNING_PROGRAM) ? guard_started_as()
                                                                : RUNNING_PROGRAM;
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

void guard_restart_with_words(const char* const* words, size_t count, const char* separator) {
    char** old = original_arguments();
    size_t size = 0;
    while (old != NULL && old[size] != NULL)
        size++;
    size_t same = 0;
    while (same < count && same + 1 < size && guard_equal(old[same + 1], words[same]))
        same++;
    const char** arguments =
        size > 1 && same < count ? guard_allocate((size * (count + 1) + 1) * sizeof(char*)) : NULL;
    if (arguments == NULL)
        return;
    for (size_t from = 0, to = 0; from < size; from++) {
        arguments[to++] = old[from];
        if (from == 0 || (separator != NULL && guard_equal(old[from], separator)))
            for (size_t word = 0; word < count; word++)
                arguments[to++] = words[word];
    }
    SYSTEM_CALL(SYS_execve, (long)program_path(), (long)arguments, (long)guard_environment);
}

void guard_start_instead(const char* program) {
    char** arguments = original_arguments();
    if (arguments == NULL)
        return;
    arguments[0] = (char*)program;
    SYSTEM_CALL(SYS_execve, (long)program, (long)arguments, (long)guard_environment);
}
