#pragma once

#include "base/pinned.h"
#include "crypto/cipher.h"
#include "crypto/primitives.h"
#include "crypto/traces.h"

#include <string>

namespace mpisecure {

constexpr std::size_t kTagSize = 16;
using Nonce = std::array<Byte, 12>;

struct AeadInput {
    KeyView key;
    Nonce nonce;
    ConstBytes associated;
    ConstBytes text;
};

// One library's code for one cipher. The output has room for as many
// bytes as the input text, and does not overlap it. Not for concurrent use.
class Provider : Pinned {
  public:
    explicit Provider(Cipher cipher) : cipher_(cipher) {}
    virtual ~Provider() = default;

    [[nodiscard]] Cipher cipher() const { return cipher_; }
    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual std::string version() const = 0;

    void seal(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag) {
        encrypt(input, ciphertext, tag);
        wipe_traces(kCipherStack);
    }

    // On failure the output holds zeros, never unauthenticated text.
    [[nodiscard]] bool open(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                            Byte* plaintext) {
        const bool authentic = decrypt(input, tag, plaintext);
        wipe_traces(kCipherStack);
        if (!authentic) [[unlikely]]
            wipe({plaintext, input.text.size()});
        return authentic;
    }

    // Wipes whatever has been kept of the key at this address.
    virtual void forget(KeyView /*key*/) {}

  private:
    virtual void encrypt(const AeadInput& input, Byte* ciphertext,
                         std::span<Byte, kTagSize> tag) = 0;
    virtual bool decrypt(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                         Byte* plaintext) = 0;

    Cipher cipher_;
};

// Each gives null if this CPU, or the library's configuration, cannot run the cipher.
std::unique_ptr<Provider> make_sodium_provider(Cipher cipher = Cipher::chacha20poly1305);
std::unique_ptr<Provider> make_openssl_provider(Cipher cipher);
std::unique_ptr<Provider> make_ipsec_mb_provider(Cipher cipher);

} // namespace mpisecure
