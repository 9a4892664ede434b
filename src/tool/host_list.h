#pragma once

#include <string>
#include <vector>

namespace mpisecure {

// The hosts of a list or a host file, as mpiexec takes them, each once and in order.
std::vector<std::string> hosts_in(const std::vector<std::string>& entries, const std::string& file);

} // namespace mpisecure
