// What slurm.conf says about MUNGE.
#pragma once

#include <string>

namespace mpisecure {

struct SlurmAuthentication {
    std::string type = "auth/munge";
    std::string socket; // empty for MUNGE's usual one
};

// The file that Slurm's own commands would read.
std::string slurm_conf_path();

// A file that cannot be read, as in a container, gives Slurm's defaults.
SlurmAuthentication read_slurm_authentication(const std::string& path);

} // namespace mpisecure
