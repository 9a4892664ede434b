#include "keys/scheduler.h"

namespace mpisecure {
namespace {

std::string_view variable(const char* name, std::string_view otherwise = "") {
    const char* value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

} // namespace

bool started_by_srun() {
    return !variable("SLURM_JOB_ID").empty() && !variable("SLURM_STEP_ID").empty();
}

bool srun_started_several() {
    return started_by_srun() && variable("SLURM_STEP_NUM_TASKS", "1") != "1";
}

Secret step_secret(const Secret& user_key, const Placement& placement) {
    const std::string_view rank = variable("SLURM_PROCID");
    const std::string_view size = variable("SLURM_STEP_NUM_TASKS");
    if (rank != concat(placement.rank) || size != concat(placement.size))
        fail("the process manager says that this is rank ", placement.rank, " of ", placement.size,
             ", but Slurm says task ", rank, " of ", size,
             ". Start the job with srun --mpi=pmi2, or with mpich-secure's mpiexec");
    return derive_key(user_key, "mpich-secure 1 slurm step",
                      {bytes_of(variable("SLURM_JOB_ID")), bytes_of(variable("SLURM_STEP_ID")),
                       bytes_of(variable("SLURM_RESTART_COUNT", "0")), bytes_of(size)});
}

} // namespace mpisecure
