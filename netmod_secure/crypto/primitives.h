// Everything but the record cipher. All of it is libsodium's.
#pragma once

#include "crypto/secret.h"

#include <initializer_list>
#include <string>

namespace mpisecure {

using Digest = std::array<Byte, 32>;
using PublicKey = std::array<Byte, 32>;

void start_libsodium();

void wipe(Bytes bytes);
[[nodiscard]] bool equal_in_constant_time(ConstBytes left, ConstBytes right);
[[nodiscard]] bool same_tag(std::span<const Byte, 16> left, std::span<const Byte, 16> right);
void fill_randomly(Bytes output);
std::uint64_t random_number();

// Lower-case hexadecimal, in constant time. Reading fails unless it fills the output exactly.
void write_hex(Writer& out, ConstBytes bytes);
std::string hex_of(ConstBytes bytes);
[[nodiscard]] bool read_hex(std::string_view text, Bytes output);

// Keyed BLAKE2b-256 over the label and the parts, each preceded by its length.
Digest keyed_digest(const Secret& key, std::string_view label,
                    std::initializer_list<ConstBytes> parts);
Secret derive_key(const Secret& key, std::string_view label,
                  std::initializer_list<ConstBytes> parts = {});

// SipHash-2-4, under the first half of the key.
std::uint64_t short_hash(const Secret& key, ConstBytes input);

// X25519.
PublicKey public_key_of(const Secret& private_key);
Secret agree(const Secret& private_key, const PublicKey& peer);

} // namespace mpisecure
