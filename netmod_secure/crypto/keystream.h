#pragma once

#include "crypto/aead.h"
#include "crypto/guarded.h"
#include "crypto/primitives.h"

namespace mpisecure {

// The two halves of ChaCha20-Poly1305. They are libsodium's, unless a library has faster.
class CipherHalves {
  public:
    // Over zeros, writes the keystream from its first block.
    virtual void make_keystream(KeyView key, const Nonce& nonce, Bytes zeros);
    virtual void poly1305(KeyView key, ConstBytes message, std::span<Byte, kTagSize> tag);

  protected:
    ~CipherHalves() = default;
};

// For one record. Its use turns it into what Poly1305 covers, in one piece: the associated data
// goes into the spare half of the first block, and the ciphertext and the lengths over the rest.
struct Keystream {
    static constexpr std::size_t kBlock = 64;
    static constexpr std::size_t kLongestText = 4 * kKiB + 2 * kBlock;
    static constexpr std::size_t kLongestAssociated = kBlock - kKeySize;

    const Byte* key;
    // Until it is made, those of the last record. Then its own, and the longest text that it
    // serves.
    Nonce nonce;
    std::size_t size;
    bool is_made;
    bool is_queued;
    alignas(kBlock) std::array<Byte, kBlock + kLongestText + kBlock> blocks;
};

// ChaCha20-Poly1305 (RFC 8439) for a short text whose nonce was known in advance. The Poly1305 key
// and the keystream are made while there is nothing else to do, which leaves an XOR and Poly1305
// for when the text is there. Each is used once.
class KeystreamAhead {
  public:
    explicit KeystreamAhead(CipherHalves& halves) : halves_(&halves) {}

    // Whether it has been made for this input, so that seal() or open() may follow. From now on it
    // is for the record after next, which is expected to be as long as this one. That suits a burst
    // too: its first message has a record of its own, and the rest share the next.
    [[nodiscard]] bool spend(Keystream& stream, const AeadInput& input) {
        const bool serves = stream.is_made && input.text.size() <= stream.size &&
                            input.associated.size() <= Keystream::kLongestAssociated &&
                            std::memcmp(&stream.nonce, &input.nonce, sizeof(Nonce)) == 0;
        stream.is_made = false;
        stream.key = input.key.data();
        stream.nonce = input.nonce;
        stream.size = input.text.size();
        if (!stream.is_queued && end_ - first_ < queue_.size()) {
            stream.is_queued = true;
            queue_[end_++ % queue_.size()] = &stream;
        }
        return serves;
    }
    void seal(Keystream& stream, const AeadInput& input, Byte* ciphertext, Byte* tag);
    [[nodiscard]] bool open(Keystream& stream, const AeadInput& input, const Byte* tag,
                            Byte* plaintext);

    // Makes one, so that a record which arrives meanwhile waits little.
    void step() {
        if (first_ != end_)
            make(*queue_[first_++ % queue_.size()]);
    }

  private:
    void make(Keystream& stream);
    void authenticate(Keystream& stream, const AeadInput& input, Byte* tag);

    CipherHalves* halves_;
    std::array<Keystream*, 256> queue_{};
    std::size_t first_ = 0;
    std::size_t end_ = 0;
};

} // namespace mpisecure
