#pragma once

#include "crypto/cipher.h"
#include "crypto/secret.h"

namespace mpisecure {

using Nonce = std::array<Byte, 12>;
// A nonce ends in a little-endian counter.
constexpr std::size_t kNonceCounterAt = 4;

struct KeyState;

struct AeadInput {
    KeyView key;
    Nonce nonce;
    ConstBytes associated;
    ConstBytes text;
    KeyState* state = nullptr; // the key's, if it has one
};

} // namespace mpisecure
