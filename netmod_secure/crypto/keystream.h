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

// ChaCha20-Poly1305 (RFC 8439) for a short text whose nonce was known in advance. The
// Poly1305 key and the keystream are made ahead, which leaves an XOR and Poly1305 for
// when the text is there. Each is used once.
class KeystreamAhead {
  public:
    static constexpr std::size_t kBlock = 64;
    // With the Poly1305 key's block, these are the four that the library computes at once.
    static constexpr std::size_t kShortestStream = 3 * kBlock;
    static constexpr std::size_t kLongestText = 4 * kKiB + 2 * kBlock;
    static constexpr std::size_t kLongestAssociated = 32;

    explicit KeystreamAhead(CipherHalves& halves) : halves_(&halves) {}

    // Two are kept, for consecutive nonces, for each of a few keys. Those are known by their
    // addresses.
    void prepare(KeyView key, const Nonce& nonce, std::size_t text_size);
    void forget(KeyView key);

    // Whether seal() or open() may be called for this input. Keystream that was made for its
    // nonce but is too short is wiped.
    [[nodiscard]] bool serves(const AeadInput& input) {
        if (!entries_)
            return false;
        Entry& entry = entry_of(input.key, input.nonce);
        if (entry.key != input.key.data() ||
            std::memcmp(entry.nonce.data(), input.nonce.data(), sizeof(Nonce)) != 0)
            return false;
        if (input.text.size() <= entry.size && input.associated.size() <= kLongestAssociated)
            return true;
        drop(entry);
        return false;
    }
    void seal(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag);
    [[nodiscard]] bool open(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                            Byte* plaintext);

  private:
    struct alignas(64) Entry {
        std::array<Byte, kBlock + kLongestText> blocks; // the Poly1305 key begins the first
        const Byte* key;
        Nonce nonce;
        std::size_t size; // of the longest text that it serves
    };
    using Entries = std::array<std::array<Entry, 2>, 16>;
    class Transcript;

    std::array<Entry, 2>& pair_of(KeyView key) {
        return (*entries_)[place_of(key) % entries_->size()];
    }
    Entry& entry_of(KeyView key, const Nonce& nonce) {
        return pair_of(key)[nonce[kNonceCounterAt] % 2];
    }
    static void apply(const Entry& entry, ConstBytes input, Byte* output);
    static void drop(Entry& entry) {
        wipe({entry.blocks.data(), kBlock + entry.size});
        entry.key = nullptr;
        entry.size = 0;
    }

    CipherHalves* halves_;
    Guarded<Entries> entries_; // from the first prepare
};

} // namespace mpisecure
