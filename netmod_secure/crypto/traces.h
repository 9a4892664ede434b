#pragma once

#include "base/bytes.h"

namespace mpisecure {

// How deep the libraries' frames go, which depends on the CPU: ipsec-mb's are deepest with IFMA and
// VAES, at 4.4 and 1.2 KiB, and libsodium's for AEGIS take 0.5 KiB. A first call is deeper, by the
// dynamic linker's.
constexpr std::size_t kCipherStack = 5 * kKiB;
constexpr std::size_t kShortGcmStack = 3 * kKiB / 2;
constexpr std::size_t kAegisStack = 3 * kKiB / 4;
constexpr std::size_t kDerivationStack = 16 * kKiB;

// The libraries leave working copies of keys, and keystream, in vector registers and in
// their dead stack frames. Both go into core dumps and forked children.
void wipe_traces(std::size_t stack_depth);

} // namespace mpisecure
