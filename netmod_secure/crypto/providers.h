// Which provider a process uses. All give the same bytes, so ranks may differ.
#pragma once

#include "crypto/provider.h"

#include <vector>

namespace mpisecure {

using Providers = std::vector<std::unique_ptr<Provider>>;

// Those of this build that can run here, each past its self-test.
Providers usable_providers(Cipher cipher);

// Times each for under a millisecond: their order depends on the CPU and the versions.
std::unique_ptr<Provider> fastest_of(Providers providers);

// By name, or the fastest for "auto".
std::unique_ptr<Provider> choose_provider(std::string_view name, Cipher cipher);

} // namespace mpisecure
