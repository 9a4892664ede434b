#include "guard/other_launcher.h"

#include "guard/referee.h"
#include "guard/restart.h"
#include "guard/system.h"

#define OURS MPISECURE_BINDIR "/mpiexec"

void guard_replace_other_launcher(void) {
    /* mpiexec, mpirun and mpiexec.mpich are links to that file. */
    if (guard_after(guard_file_name_of(guard_started_as()), "mpi") != NULL &&
        guard_equal(guard_file_name_of(guard_target_of(RUNNING_PROGRAM)), "mpiexec.hydra") &&
        !guard_same_file(RUNNING_PROGRAM, OURS) && guard_exists(OURS) &&
        guard_launcher_must_give_way())
        guard_start_instead(OURS);
}
