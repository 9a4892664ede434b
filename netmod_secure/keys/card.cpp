#include "keys/card.h"

namespace mpisecure {
namespace {

// version 2, cipher 2, world 8, rank 4, world size 4, public key 32, address, authenticator 32
constexpr std::size_t kAddressOffset = 20 + sizeof(PublicKey);
constexpr std::size_t kFixedSize = kAddressOffset + sizeof(Digest);

Digest authenticator_of(const Secret& job_secret, ConstBytes body) {
    return keyed_digest(job_secret, "mpich-secure 1 card", {body});
}

Digest cross_job_mac_of(const Secret& user_key, ConstBytes encoded) {
    return keyed_digest(user_key, "mpich-secure 2 cross-job card", {encoded});
}

// The version comes first because another version may authenticate differently.
void check_form(ConstBytes encoded) {
    if (const auto version = Reader(encoded).get<std::uint16_t>(); version != kWireVersion)
        throw Malformed(concat("it is of wire version ", version, ", not ", kWireVersion,
                               "; use one release of mpich-secure on every host"));
    expect(encoded.size() >= kFixedSize && encoded.size() <= kMaxCardSize, "its size is wrong");
}

} // namespace

Card::Card(ConstBytes authentic, bool of_another_job)
    : of_another_job_(of_another_job), encoded_(authentic.begin(), authentic.end()) {
    Reader in(authentic.subspan(sizeof kWireVersion));
    fields_.cipher = {static_cast<Cipher>(in.get<std::uint8_t>()), in.get<std::uint8_t>() != 0};
    fields_.id = {in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    fields_.world_size = in.get<std::uint32_t>();
    copy_bytes(in.take(sizeof(PublicKey)), fields_.public_key.data());
    expect(fields_.id.rank < fields_.world_size, "its rank lies outside its world");
}

Card Card::issue(const Secret& job_secret, const CardFields& fields, ConstBytes address) {
    if (kFixedSize + address.size() > kMaxCardSize)
        fail("this process's address is too long (", address.size(),
             " bytes): name fewer devices in UCX_NET_DEVICES");
    std::vector<Byte> encoded(kFixedSize + address.size());
    Writer out(encoded);
    out.put(kWireVersion);
    out.put(static_cast<std::uint8_t>(fields.cipher.cipher));
    out.put(static_cast<std::uint8_t>(fields.cipher.is_auto));
    out.put(fields.id.world);
    out.put(fields.id.rank);
    out.put(fields.world_size);
    out.put(fields.public_key);
    out.put(address);
    out.put(authenticator_of(job_secret, out.written()));
    return {encoded, false};
}

// Both cards go into the pair's keys, so nobody can make the two agree on less.
std::optional<Cipher> Card::cipher_with(const Card& other) const {
    const OwnCipher& better = (cipher() > other.cipher() ? *this : other).fields_.cipher;
    const Cipher lesser = std::min(cipher(), other.cipher());
    if (better.cipher == lesser || (better.is_auto && id().world != other.id().world))
        return lesser;
    return std::nullopt;
}

bool Card::is_of_job(const Secret& job_secret, ConstBytes encoded) {
    check_form(encoded);
    const ConstBytes body = encoded.first(encoded.size() - sizeof(Digest));
    return equal_in_constant_time(authenticator_of(job_secret, body), encoded.last(sizeof(Digest)));
}

Card Card::verify(const Secret& job_secret, ConstBytes encoded) {
    expect(is_of_job(job_secret, encoded),
           "it was altered, or made with another job secret. Under srun, that means that the key "
           "files differ: compare what mpisecure info says of them on each host");
    return {encoded, false};
}

Card Card::verify_with_mac(const Secret& user_key, ConstBytes encoded, ConstBytes cross_job_mac) {
    check_form(encoded);
    expect(equal_in_constant_time(cross_job_mac_of(user_key, encoded), cross_job_mac),
           "it was altered, or is of a job that has another key file, or none");
    return {encoded, true};
}

Digest Card::authenticator() const {
    Digest digest{};
    copy_bytes(encoded().last(digest.size()), digest.data());
    return digest;
}

Digest Card::cross_job_mac(const Secret& user_key) const {
    return cross_job_mac_of(user_key, encoded_);
}

ConstBytes Card::address() const {
    return encoded().subspan(kAddressOffset, encoded_.size() - kFixedSize);
}

} // namespace mpisecure
