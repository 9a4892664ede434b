#pragma once

#include "link/rdma/adapters.h"

#include <cstdint>

namespace mpisecure {

std::uint64_t locked_memory_limit();

// `transports` are such as "rc_verbs/mlx5_0:1".
std::vector<std::string> adapter_warnings(const std::vector<Adapter>& adapters,
                                          const std::vector<std::string>& transports,
                                          std::uint64_t locked_memory);

} // namespace mpisecure
