#include "keys/card.h"

namespace mpisecure {
namespace {

constexpr std::uint16_t kChaCha20Poly1305 = 1;

// version 2, cipher 2, world 8, rank 4, world size 4, public key 32, address, authenticator 32
constexpr std::size_t kPublicKeyOffset = 20;
constexpr std::size_t kAddressOffset = kPublicKeyOffset + sizeof(PublicKey);
constexpr std::size_t kFixedSize = kAddressOffset + sizeof(Digest);

Digest authenticator_of(const Secret& job_secret, ConstBytes body) {
    return keyed_digest(job_secret, "mpich-secure 1 card", {body});
}

} // namespace

Card Card::issue(const Secret& job_secret, ProcessId id, std::uint32_t world_size,
                 const PublicKey& public_key, ConstBytes address) {
    if (kFixedSize + address.size() > kMaxCardSize)
        fail("this process's UCX address is too long (", address.size(),
             " bytes): name fewer devices in UCX_NET_DEVICES");
    std::vector<Byte> encoded(kFixedSize + address.size());
    Writer out(encoded);
    out.put(kWireVersion);
    out.put(kChaCha20Poly1305);
    out.put(id.world);
    out.put(id.rank);
    out.put(world_size);
    out.put(public_key);
    out.put(address);
    out.put(authenticator_of(job_secret, out.written()));
    return {id, world_size, std::move(encoded)};
}

Card Card::verify(const Secret& job_secret, ConstBytes encoded) {
    Reader in(encoded);
    // The version comes first because another version may authenticate differently.
    if (const auto version = in.get<std::uint16_t>(); version != kWireVersion)
        throw Malformed(concat("it is of wire version ", version, ", not ", kWireVersion,
                               "; use one release of mpich-secure on every host"));
    expect(encoded.size() >= kFixedSize && encoded.size() <= kMaxCardSize, "its size is wrong");
    const ConstBytes body = encoded.first(encoded.size() - sizeof(Digest));
    expect(equal_in_constant_time(authenticator_of(job_secret, body), encoded.last(sizeof(Digest))),
           "it was altered, or made with another job secret");
    expect(in.get<std::uint16_t>() == kChaCha20Poly1305, "it names another cipher");
    const ProcessId id{in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    const auto world_size = in.get<std::uint32_t>();
    expect(id.rank < world_size, "its rank lies outside its world");
    return {id, world_size, {encoded.begin(), encoded.end()}};
}

PublicKey Card::public_key() const {
    PublicKey key{};
    copy_bytes(encoded().subspan(kPublicKeyOffset, key.size()), key.data());
    return key;
}

ConstBytes Card::address() const {
    return encoded().subspan(kAddressOffset, encoded_.size() - kFixedSize);
}

} // namespace mpisecure
