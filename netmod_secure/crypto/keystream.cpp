#include "crypto/keystream.h"

#include "crypto/traces.h"

#include <sodium.h>

namespace mpisecure {

// What Poly1305 covers, in one piece: RFC 8439, section 2.8.
class KeystreamAhead::Transcript {
  public:
    explicit Transcript(const AeadInput& input)
        : text_at_(padded(input.associated.size())),
          size_(text_at_ + padded(input.text.size()) + 16) {
        copy_bytes(input.associated, bytes_.data());
        Writer lengths(Bytes(bytes_).subspan(size_ - 16));
        lengths.put<std::uint64_t>(input.associated.size());
        lengths.put<std::uint64_t>(input.text.size());
    }

    Byte* ciphertext() { return &bytes_[text_at_]; }

    void authenticate(const Entry& entry, std::span<Byte, kTagSize> tag) const {
        crypto_onetimeauth_poly1305(tag.data(), bytes_.data(), size_, entry.blocks.data());
    }

  private:
    static constexpr std::size_t padded(std::size_t size) { return (size + 15) / 16 * 16; }

    std::array<Byte, kLongestAssociated + kLongestText + 16> bytes_{};
    std::size_t text_at_;
    std::size_t size_;
};

void KeystreamAhead::prepare(KeyView key, const Nonce& nonce) {
    if (!entries_)
        entries_ = make_guarded<Entries>();
    Entry& entry = entry_of(key);
    if (entry.key == key.data() && entry.nonce == nonce)
        return;
    crypto_stream_chacha20_ietf(entry.blocks.data(), entry.blocks.size(), nonce.data(), key.data());
    wipe_traces(kCipherStack);
    entry.key = key.data();
    entry.nonce = nonce;
}

void KeystreamAhead::forget(KeyView key) {
    if (entries_ && entry_of(key).key == key.data())
        drop(entry_of(key));
}

bool KeystreamAhead::serves(const AeadInput& input) {
    if (!entries_)
        return false;
    Entry& entry = entry_of(input.key);
    if (entry.key != input.key.data() || entry.nonce != input.nonce)
        return false;
    if (input.text.size() <= kLongestText && input.associated.size() <= kLongestAssociated)
        return true;
    drop(entry);
    return false;
}

void KeystreamAhead::apply(const Entry& entry, ConstBytes input, Byte* output) {
    const Byte* keystream = &entry.blocks[kBlock];
    std::size_t at = 0;
    for (std::array<std::uint64_t, 2> words{}; at + sizeof words[0] <= input.size();
         at += sizeof words[0]) {
        std::memcpy(words.data(), &input[at], sizeof words[0]);
        std::memcpy(&words[1], keystream + at, sizeof words[1]);
        words[0] ^= words[1];
        std::memcpy(output + at, words.data(), sizeof words[0]);
    }
    for (; at < input.size(); ++at)
        output[at] = input[at] ^ keystream[at];
}

void KeystreamAhead::seal(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag) {
    Entry& entry = entry_of(input.key);
    Transcript transcript(input);
    apply(entry, input.text, transcript.ciphertext());
    copy_bytes({transcript.ciphertext(), input.text.size()}, ciphertext);
    transcript.authenticate(entry, tag);
    drop(entry);
}

bool KeystreamAhead::open(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                          Byte* plaintext) {
    Entry& entry = entry_of(input.key);
    Transcript transcript(input);
    copy_bytes(input.text, transcript.ciphertext());
    std::array<Byte, kTagSize> computed{};
    transcript.authenticate(entry, computed);
    const bool authentic = crypto_verify_16(computed.data(), tag.data()) == 0;
    if (authentic)
        apply(entry, {transcript.ciphertext(), input.text.size()}, plaintext);
    drop(entry);
    return authentic;
}

} // namespace mpisecure
