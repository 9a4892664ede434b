#pragma once

#include <string>
#include <vector>

namespace mpisecure {

// The hosts of a list or a host file, as mpiexec or Slurm writes them, each once and in order.
std::vector<std::string> hosts_in(const std::vector<std::string>& entries, const std::string& file);

// The nodes of the Slurm allocation that this process is in, if any.
std::vector<std::string> allocated_hosts();

// Whether a launcher has started this process, as perhaps one of many.
bool is_a_task();

} // namespace mpisecure
