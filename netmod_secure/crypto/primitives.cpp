#include "crypto/primitives.h"

#include <sodium.h>

namespace mpisecure {
namespace {

void hash_into(std::span<Byte, 32> output, const Secret& key, std::string_view label,
               std::initializer_list<ConstBytes> parts) {
    crypto_generichash_blake2b_state state;
    crypto_generichash_blake2b_init(&state, key.view().data(), kKeySize, output.size());
    auto absorb = [&state](ConstBytes part) {
        std::array<Byte, sizeof(std::uint64_t)> length{};
        Writer(length).put<std::uint64_t>(part.size());
        crypto_generichash_blake2b_update(&state, length.data(), length.size());
        crypto_generichash_blake2b_update(&state, part.data(), part.size());
    };
    absorb(bytes_of(label));
    std::ranges::for_each(parts, absorb);
    crypto_generichash_blake2b_final(&state, output.data(), output.size());
    sodium_memzero(&state, sizeof state);
    wipe_stack();
}

} // namespace

void start_libsodium() {
    if (sodium_init() < 0)
        fail("libsodium could not start");
}

void wipe(Bytes bytes) {
    if (!bytes.empty())
        sodium_memzero(bytes.data(), bytes.size());
}

void wipe_stack() {
    sodium_stackzero(4 * kKiB);
}

bool equal_in_constant_time(ConstBytes left, ConstBytes right) {
    return left.size() == right.size() &&
           sodium_memcmp(left.data(), right.data(), left.size()) == 0;
}

Digest keyed_digest(const Secret& key, std::string_view label,
                    std::initializer_list<ConstBytes> parts) {
    Digest digest{};
    hash_into(digest, key, label, parts);
    return digest;
}

Secret derive_key(const Secret& key, std::string_view label,
                  std::initializer_list<ConstBytes> parts) {
    Secret derived;
    hash_into(derived.writable(), key, label, parts);
    return derived;
}

PublicKey public_key_of(const Secret& private_key) {
    PublicKey key{};
    const int status = crypto_scalarmult_curve25519_base(key.data(), private_key.view().data());
    wipe_stack();
    if (status != 0)
        fail("cannot make an X25519 public key");
    return key;
}

Secret agree(const Secret& private_key, const PublicKey& peer) {
    Secret shared;
    const int status = crypto_scalarmult_curve25519(shared.writable().data(),
                                                    private_key.view().data(), peer.data());
    wipe_stack();
    if (status != 0)
        fail("a peer's X25519 public key is of low order");
    return shared;
}

} // namespace mpisecure
