// The job secret of ranks that a scheduler started itself, with no mpiexec.
#pragma once

#include "keys/key_schedule.h"

namespace mpisecure {

bool started_by_srun();
bool srun_started_several();

// Binds the key file to this step of this job. The process manager is not trusted, so
// this fails unless its placement is the scheduler's.
Secret step_secret(const Secret& user_key, const Placement& placement);

} // namespace mpisecure
