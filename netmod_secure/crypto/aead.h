#pragma once

#include "crypto/cipher.h"
#include "crypto/secret.h"

namespace mpisecure {

using Nonce = std::array<Byte, 12>;
// A nonce ends in a little-endian counter.
constexpr std::size_t kNonceCounterAt = 4;

struct AeadInput {
    KeyView key;
    Nonce nonce;
    ConstBytes associated;
    ConstBytes text;
};

// A key's index in a small cache. Keys that were made together get neighbouring indices.
inline std::size_t place_of(KeyView key) {
    return reinterpret_cast<std::uintptr_t>(key.data()) / sizeof(Secret::Slot);
}

} // namespace mpisecure
