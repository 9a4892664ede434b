// Everything but the record cipher. All of it is libsodium's.
#pragma once

#include "crypto/secret.h"

#include <initializer_list>

namespace mpisecure {

using Digest = std::array<Byte, 32>;
using PublicKey = std::array<Byte, 32>;

void start_libsodium();

void wipe(Bytes bytes);
// The libraries leave working copies of keys, and keystream, in their dead stack frames.
void wipe_stack();
[[nodiscard]] bool equal_in_constant_time(ConstBytes left, ConstBytes right);

// Keyed BLAKE2b-256 over the label and the parts, each preceded by its length.
Digest keyed_digest(const Secret& key, std::string_view label,
                    std::initializer_list<ConstBytes> parts);
Secret derive_key(const Secret& key, std::string_view label,
                  std::initializer_list<ConstBytes> parts = {});

// X25519.
PublicKey public_key_of(const Secret& private_key);
Secret agree(const Secret& private_key, const PublicKey& peer);

} // namespace mpisecure
