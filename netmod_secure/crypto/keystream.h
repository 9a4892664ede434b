#pragma once

#include "crypto/aead.h"
#include "crypto/guarded.h"
#include "crypto/primitives.h"

namespace mpisecure {

// ChaCha20-Poly1305 (RFC 8439) for a short text whose nonce was known in advance. The
// Poly1305 key and the keystream are made ahead, which leaves an XOR and a short
// Poly1305 for when the text is there. Both are libsodium's, and each is used once.
class KeystreamAhead {
  public:
    static constexpr std::size_t kLongestText = 192;
    static constexpr std::size_t kLongestAssociated = 32;

    // One is kept for each of a few keys, which are known by their addresses.
    void prepare(KeyView key, const Nonce& nonce);
    void forget(KeyView key);

    // Whether the two below may be called. What was made for this nonce and cannot
    // serve is wiped.
    [[nodiscard]] bool serves(const AeadInput& input);
    void seal(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag);
    [[nodiscard]] bool open(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                            Byte* plaintext);

  private:
    static constexpr std::size_t kBlock = 64;

    struct alignas(64) Entry {
        std::array<Byte, kBlock + kLongestText> blocks; // the Poly1305 key begins the first
        const Byte* key;
        Nonce nonce;
    };
    using Entries = std::array<Entry, 32>;
    class Transcript;

    Entry& entry_of(KeyView key) { return (*entries_)[place_of(key) % entries_->size()]; }
    static void apply(const Entry& entry, ConstBytes input, Byte* output);
    static void drop(Entry& entry) { wipe({reinterpret_cast<Byte*>(&entry), sizeof entry}); }

    Guarded<Entries> entries_; // from the first prepare
};

} // namespace mpisecure
