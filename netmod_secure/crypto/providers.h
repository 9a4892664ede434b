// Which provider a process uses. All give the same bytes, so ranks may differ.
#pragma once

#include "crypto/provider.h"

#include <vector>

namespace mpisecure {

using Providers = std::vector<std::unique_ptr<Provider>>;

// Those of this build that can run here, each past its self-test.
Providers usable_providers(Cipher cipher);

// Times each for under a millisecond: their order depends on the CPU and the versions. Gives the
// fastest for short texts, which leaves long ones to the fastest for those.
std::unique_ptr<Provider> fastest_of(Providers providers);

// Such as "libsodium", or "ipsec-mb and libgcrypt" with the one for short texts first.
std::string library_names(const Provider& provider);

// Takes a value of the setting PROVIDER.
constexpr bool may_run_aegis(std::string_view name) {
    return name == "auto" || name == "libsodium";
}

// By name, or the fastest for "auto".
std::unique_ptr<Provider> choose_provider(std::string_view name, Cipher cipher);

} // namespace mpisecure
