#pragma once

#include "crypto/secret.h"

namespace mpisecure {

constexpr std::size_t kTagSize = 16;
using Nonce = std::array<Byte, 12>;

struct AeadInput {
    KeyView key;
    Nonce nonce;
    ConstBytes associated;
    ConstBytes text;
};

// For tables of what is kept of a few keys. Keys that were made together differ in it by little.
inline std::size_t place_of(KeyView key) {
    return reinterpret_cast<std::uintptr_t>(key.data()) / sizeof(Secret::Slot);
}

} // namespace mpisecure
