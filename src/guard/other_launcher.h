/* Another MPICH's mpiexec brings its ranks no secret. Where they would find none by themselves,
 * ours runs in its place: it is the same program, and takes the same options. Any other MPI's
 * launcher that does run is made to pass the guard on to its ranks. */
#pragma once

/* Before any of the program's code has run. It may not return. */
void guard_prepare_other_launcher(void);
