// The settings of UCX that we change, and the record sizes that go with them.
#pragma once

#include "link/ucx/transport_choice.h"

#include <chrono>
#include <map>

namespace mpisecure {

// By name, without "UCX_".
using UcxSettings = std::map<std::string, std::string>;

// Leaves out whatever the user has set in the environment.
UcxSettings tuning_for(const std::vector<UcxResource>& resources, std::chrono::seconds timeout);

// The plaintext of a record that fits one of UCX's segments. UCX would put a longer one together
// again, with a malloc and a copy. `transport` is as "rc_verbs/mlx5_0:1".
std::size_t record_size_for(std::string_view transport);

} // namespace mpisecure
