#pragma once

#include "base/bytes.h"

namespace mpisecure {

// How deep the libraries' frames go. A first call is deeper, by the dynamic linker's.
constexpr std::size_t kCipherStack = 4 * kKiB;
constexpr std::size_t kShallowCipherStack = kKiB;
constexpr std::size_t kDerivationStack = 16 * kKiB;

// The libraries leave working copies of keys, and keystream, in vector registers and in
// their dead stack frames. Both go into core dumps and forked children.
void wipe_traces(std::size_t stack_depth);

} // namespace mpisecure
