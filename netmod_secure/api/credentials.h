#pragma once

#include "api/lifeline.h"
#include "keys/key_schedule.h"

namespace mpisecure {

// The job secret that mpiexec's proxy offered, which also gives a lifeline; else the one
// of a Slurm step. A process that is alone in its job needs neither.
Credentials claim_credentials(const Placement& placement, const std::string& key_file_setting,
                              std::optional<Lifeline>& lifeline);

} // namespace mpisecure
