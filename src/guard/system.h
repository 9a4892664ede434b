/* The guard is loaded into every program, so it brings no C library with it: a second one would
 * slow each start, confuse debuggers, and have to match the program's loader. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/* Gives a negative number if the call failed. */
long guard_system_call(long number, const long arguments[6]);
#define SYSTEM_CALL(number, ...) guard_system_call(number, (const long[6]){__VA_ARGS__})

/* Zeroed memory that is never freed, or null. */
void* guard_allocate(size_t size);
long guard_open(const char* path, int flags);
bool guard_exists(const char* path);
bool guard_same_file(const char* one, const char* other);
/* Of a symbolic link, or an empty text. It lasts until the next call, under the loader's lock. */
const char* guard_target_of(const char* link);
#define RUNNING_PROGRAM "/proc/self/exe"

/* What follows `start` in the text, or null if the text starts otherwise. */
const char* guard_after(const char* text, const char* start);
bool guard_equal(const char* one, const char* other);
size_t guard_length(const char* text);
const char* guard_file_name_of(const char* path);

/* The path that execve was given. Only until the program's own code runs. */
const char* guard_started_as(void);

/* The environment that the process started with. */
extern char** guard_environment;
size_t guard_environment_size(void);
/* The value for a name that is given with its equals sign, or null. */
const char* guard_variable(const char* name);
