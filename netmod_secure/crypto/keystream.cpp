#include "crypto/keystream.h"

#include "crypto/traces.h"

#include <sodium.h>

namespace mpisecure {

void CipherHalves::make_keystream(KeyView key, const Nonce& nonce, Bytes zeros) {
    crypto_stream_chacha20_ietf(zeros.data(), zeros.size(), nonce.data(), key.data());
}

void CipherHalves::poly1305(KeyView key, ConstBytes message, std::span<Byte, kTagSize> tag) {
    crypto_onetimeauth_poly1305(tag.data(), message.data(), message.size(), key.data());
}

// What Poly1305 covers, in one piece: RFC 8439, section 2.8.
class KeystreamAhead::Transcript {
  public:
    // NOLINTNEXTLINE(*-member-init): only what is used is written
    explicit Transcript(const AeadInput& input)
        : text_at_(padded(input.associated.size())), end_(text_at_ + padded(input.text.size())) {
        std::memset(bytes_.data(), 0, kLongestAssociated);
        std::memset(&bytes_[end_ - std::min(end_, kUnit)], 0, kUnit);
        copy_bytes(input.associated, bytes_.data());
        Writer lengths({&bytes_[end_], kUnit});
        lengths.put<std::uint64_t>(input.associated.size());
        lengths.put<std::uint64_t>(input.text.size());
    }

    Byte* ciphertext() { return &bytes_[text_at_]; }
    [[nodiscard]] ConstBytes whole() const { return {bytes_.data(), end_ + kUnit}; }

  private:
    static constexpr std::size_t kUnit = 16;
    static constexpr std::size_t padded(std::size_t size) {
        return (size + kUnit - 1) / kUnit * kUnit;
    }

    alignas(32) std::array<Byte, kLongestAssociated + kLongestText + kUnit> bytes_;
    std::size_t text_at_;
    std::size_t end_;
};

void KeystreamAhead::prepare(KeyView key, const Nonce& nonce, std::size_t text_size) {
    if (!entries_)
        entries_ = make_guarded<Entries>();
    Entry& entry = entry_of(key, nonce);
    if (entry.key == key.data() && entry.nonce == nonce)
        return;
    if (entry.key != nullptr)
        drop(entry);
    entry.size = text_size <= kBlock || text_size > kLongestText
                     ? kBlock
                     : std::max((text_size + kBlock - 1) / kBlock * kBlock, kShortestStream);
    halves_->make_keystream(key, nonce, {entry.blocks.data(), kBlock + entry.size});
    wipe_traces(kCipherStack);
    entry.key = key.data();
    entry.nonce = nonce;
}

void KeystreamAhead::forget(KeyView key) {
    if (!entries_)
        return;
    for (Entry& entry : pair_of(key))
        if (entry.key == key.data())
            drop(entry);
}

void KeystreamAhead::apply(const Entry& entry, ConstBytes input, Byte* output) {
    using Lane [[gnu::vector_size(16)]] = Byte;
    const Byte* keystream = &entry.blocks[kBlock];
    auto apply_lane = [&](std::size_t at) {
        Lane text;
        Lane pad;
        std::memcpy(&text, &input[at], sizeof text);
        std::memcpy(&pad, keystream + at, sizeof pad);
        text ^= pad;
        std::memcpy(output + at, &text, sizeof text);
    };
    if (input.size() < sizeof(Lane)) {
        for (std::size_t at = 0; at < input.size(); ++at)
            output[at] = input[at] ^ keystream[at];
        return;
    }
    for (std::size_t at = 0; at + sizeof(Lane) < input.size(); at += sizeof(Lane))
        apply_lane(at);
    apply_lane(input.size() - sizeof(Lane)); // it may overlap the one before
}

void KeystreamAhead::seal(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag) {
    Entry& entry = entry_of(input.key, input.nonce);
    Transcript transcript(input);
    apply(entry, input.text, transcript.ciphertext());
    copy_bytes({transcript.ciphertext(), input.text.size()}, ciphertext);
    halves_->poly1305(std::span(entry.blocks).first<kKeySize>(), transcript.whole(), tag);
    drop(entry);
}

bool KeystreamAhead::open(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                          Byte* plaintext) {
    Entry& entry = entry_of(input.key, input.nonce);
    Transcript transcript(input);
    copy_bytes(input.text, transcript.ciphertext());
    std::array<Byte, kTagSize> computed{};
    halves_->poly1305(std::span(entry.blocks).first<kKeySize>(), transcript.whole(), computed);
    const bool authentic = same_tag(computed, tag);
    if (authentic)
        apply(entry, {transcript.ciphertext(), input.text.size()}, plaintext);
    drop(entry);
    return authentic;
}

} // namespace mpisecure
