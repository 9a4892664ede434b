#pragma once

#include <stddef.h>

/* Starts this program again, before any of its code has run, with two more entries in its
 * environment. Either may be null. Returns only if that fails. */
void guard_restart_with(char* variable, char* another);

/* Starts this program again with these words before its arguments, and after each argument that is
 * `separator`. Returns if they are there already, or if that fails. */
void guard_restart_with_words(const char* const* words, size_t count, const char* separator);

/* Starts another program with this one's arguments. Returns only if that fails. */
void guard_start_instead(const char* program);
