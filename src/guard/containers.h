/* A container seldom has the guard's file, and the loader would complain of that for every program
 * in it. So the guard takes itself out of LD_AUDIT at the container's door. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Once the loader has read LD_AUDIT. True if this program makes a container with execvp. */
bool guard_prepare_for_container(void);

/* A function to call in place of that execvp. It keeps the guard where the file can be seen. */
uintptr_t guard_wrap_execvp(uintptr_t real);
