#pragma once

/* Starts this program again, before any of its code has run, with two more entries in its
 * environment. Either may be null. Returns only if that fails. */
void guard_restart_with(char* variable, char* another);

/* Starts another program with this one's arguments. Returns only if that fails. */
void guard_start_instead(const char* program);
