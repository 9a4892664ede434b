#include "crypto/primitives.h"

#include "crypto/traces.h"

#include <sodium.h>
#include <vector>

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
    wipe_traces(kDerivationStack);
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

bool equal_in_constant_time(ConstBytes left, ConstBytes right) {
    return left.size() == right.size() &&
           sodium_memcmp(left.data(), right.data(), left.size()) == 0;
}

bool same_tag(std::span<const Byte, 16> left, std::span<const Byte, 16> right) {
    return crypto_verify_16(left.data(), right.data()) == 0;
}

void fill_randomly(Bytes output) {
    start_libsodium();
    randombytes_buf(output.data(), output.size());
}

std::uint64_t random_number() {
    std::array<Byte, sizeof(std::uint64_t)> bytes{};
    fill_randomly(bytes);
    return Reader(bytes).get<std::uint64_t>();
}

void write_hex(Writer& out, ConstBytes bytes) {
    // libsodium ends it with a zero, which is not kept.
    const Bytes room = Writer(out.spare()).reserve(2 * bytes.size() + 1);
    sodium_bin2hex(reinterpret_cast<char*>(room.data()), room.size(), bytes.data(), bytes.size());
    out.reserve(2 * bytes.size());
}

std::string hex_of(ConstBytes bytes) {
    std::vector<Byte> text(2 * bytes.size() + 1);
    Writer out(text);
    write_hex(out, bytes);
    return {text.begin(), text.end() - 1};
}

bool read_hex(std::string_view text, Bytes output) {
    return text.size() == 2 * output.size() &&
           (text.empty() || sodium_hex2bin(output.data(), output.size(), text.data(), text.size(),
                                           nullptr, nullptr, nullptr) == 0);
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

std::uint64_t short_hash(const Secret& key, ConstBytes input) {
    std::array<Byte, crypto_shorthash_siphash24_BYTES> hash{};
    crypto_shorthash_siphash24(hash.data(), input.data(), input.size(), key.view().data());
    return Reader(hash).get<std::uint64_t>();
}

PublicKey public_key_of(const Secret& private_key) {
    PublicKey key{};
    const int status = crypto_scalarmult_curve25519_base(key.data(), private_key.view().data());
    wipe_traces(kDerivationStack);
    if (status != 0)
        fail("cannot make an X25519 public key");
    return key;
}

Secret agree(const Secret& private_key, const PublicKey& peer) {
    Secret shared;
    const int status = crypto_scalarmult_curve25519(shared.writable().data(),
                                                    private_key.view().data(), peer.data());
    wipe_traces(kDerivationStack);
    if (status != 0)
        fail("a peer's X25519 public key is of low order");
    return shared;
}

} // namespace mpisecure
