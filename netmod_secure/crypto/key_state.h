#pragma once

#include "crypto/keystream.h"

#include <vector>

namespace mpisecure {

// What a provider has worked out for a key that is in frequent use. All zeros is a free one.
struct KeyState {
    const Byte* key;
    unsigned idle_sweeps;
    bool is_expanded;
    alignas(kCacheLine) std::array<Byte, 2 * kKiB> expansion; // of an AES key
    std::array<Keystream, 2> keystreams;                      // for even and odd counters
};

// Lends states to the busiest keys, which it knows by their addresses. They are in guarded memory.
class KeyStates {
  public:
    // Two for each peer.
    static constexpr std::size_t kMost = 128;

    // Whether it is still that key's. If so, the key counts as busy.
    static bool renew(KeyState* state, KeyView key) {
        if (state == nullptr || state->key != key.data())
            return false;
        state->idle_sweeps = 0;
        return true;
    }
    // Null if all belong to keys that are busier.
    KeyState* lend(KeyView key);
    // Wipes it, if it is still that key's.
    void take_back(KeyState* state, KeyView key);

  private:
    using Batch = std::array<KeyState, 8>;

    std::vector<Guarded<Batch>> batches_;
    std::vector<KeyState*> all_;
    std::vector<KeyState*> free_;
    std::size_t swept_ = 0;
};

} // namespace mpisecure
