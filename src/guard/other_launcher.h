/* Another MPICH's mpiexec brings its ranks no secret. Where they would find none by themselves,
 * ours runs in its place: it is the same program, and takes the same options. */
#pragma once

/* Before any of the program's code has run. It may not return. */
void guard_replace_other_launcher(void);
