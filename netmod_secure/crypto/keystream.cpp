#include "crypto/keystream.h"

#include "crypto/traces.h"

#include <sodium.h>
#include <utility>

namespace mpisecure {
namespace {

constexpr std::size_t kBlock = Keystream::kBlock;
// With the Poly1305 key's block, these are the four that the library computes at once.
constexpr std::size_t kShortestStream = 3 * kBlock;
// Room for a frame of the protocol's own, which may join the next record.
constexpr std::size_t kMargin = 32;

// Poly1305 takes its input in units of this size, filled up with zeros.
using Lane [[gnu::vector_size(16)]] = Byte;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

template <class Unit>
Unit load(const Byte* from) {
    Unit unit;
    std::memcpy(&unit, from, sizeof unit);
    return unit;
}

// Leaves the ciphertext in place of the keystream. The last unit may overlap the one before, so it
// is read first.
template <class Unit, bool kSeals>
void apply_in(ConstBytes input, Byte* keystream, Byte* output) {
    auto put = [&](std::size_t at, Unit text, Unit pad) {
        const auto result = static_cast<Unit>(text ^ pad);
        std::memcpy(output + at, &result, sizeof(Unit));
        std::memcpy(keystream + at, kSeals ? &result : &text, sizeof(Unit));
    };
    const std::size_t last = input.size() - sizeof(Unit);
    const auto last_text = load<Unit>(&input[last]);
    const auto last_pad = load<Unit>(keystream + last);
    for (std::size_t at = 0; at < last; at += sizeof(Unit))
        put(at, load<Unit>(&input[at]), load<Unit>(keystream + at));
    put(last, last_text, last_pad);
}

template <bool kSeals>
void apply(Keystream& stream, ConstBytes input, Byte* output) {
    if (input.size() >= sizeof(Lane))
        apply_in<Lane, kSeals>(input, &stream.blocks[kBlock], output);
    else if (!input.empty())
        apply_in<Byte, kSeals>(input, &stream.blocks[kBlock], output);
}

} // namespace

void CipherHalves::make_keystream(KeyView key, const Nonce& nonce, Bytes zeros) {
    crypto_stream_chacha20_ietf(zeros.data(), zeros.size(), nonce.data(), key.data());
}

void CipherHalves::poly1305(KeyView key, ConstBytes message, std::span<Byte, kTagSize> tag) {
    crypto_onetimeauth_poly1305(tag.data(), message.data(), message.size(), key.data());
}

void KeystreamAhead::make(Keystream& stream) {
    // Its state may have gone to another key since it was queued.
    if (!std::exchange(stream.is_queued, false) || stream.is_made)
        return;
    const Bytes counter = Bytes(stream.nonce).subspan(kNonceCounterAt);
    Writer(counter).put<std::uint64_t>(Reader(counter).get<std::uint64_t>() + 2);
    const std::size_t wanted = stream.size + kMargin;
    stream.size = wanted <= kBlock || wanted > Keystream::kLongestText
                      ? kBlock
                      : std::max(round_up(wanted, kBlock), kShortestStream);
    const Bytes blocks = Bytes(stream.blocks).first(kBlock + stream.size);
    std::ranges::fill(blocks, Byte{0});
    halves_->make_keystream(KeyView(stream.key, kKeySize), stream.nonce, blocks);
    wipe_traces(kCipherStack);
    std::fill_n(&blocks[kKeySize], Keystream::kLongestAssociated, Byte{0});
    stream.is_made = true;
}

// RFC 8439, section 2.8.
void KeystreamAhead::authenticate(Keystream& stream, const AeadInput& input, Byte* tag) {
    Byte* const text = &stream.blocks[kBlock];
    Byte* const start = text - round_up(input.associated.size(), sizeof(Lane));
    Byte* const lengths = text + round_up(input.text.size(), sizeof(Lane));
    copy_bytes(input.associated, start);
    std::memset(text + input.text.size(), 0, sizeof(Lane));
    Writer out({lengths, sizeof(Lane)});
    out.put<std::uint64_t>(input.associated.size());
    out.put<std::uint64_t>(input.text.size());
    halves_->poly1305(std::span(stream.blocks).first<kKeySize>(), {start, lengths + sizeof(Lane)},
                      std::span<Byte, kTagSize>(tag, kTagSize));
}

void KeystreamAhead::seal(Keystream& stream, const AeadInput& input, Byte* ciphertext, Byte* tag) {
    apply<true>(stream, input.text, ciphertext);
    authenticate(stream, input, tag);
}

bool KeystreamAhead::open(Keystream& stream, const AeadInput& input, const Byte* tag,
                          Byte* plaintext) {
    std::array<Byte, kTagSize> computed{};
    apply<false>(stream, input.text, plaintext);
    authenticate(stream, input, computed.data());
    return same_tag(computed, std::span<const Byte, kTagSize>(tag, kTagSize));
}

} // namespace mpisecure
