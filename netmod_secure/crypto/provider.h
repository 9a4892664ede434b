#pragma once

#include "base/non_copyable.h"
#include "crypto/cipher.h"
#include "crypto/keystream.h"
#include "crypto/traces.h"

#include <string>

namespace mpisecure {

// One library's code for one cipher. The output has room for as many
// bytes as the input text, and does not overlap it. A tag has tag_size() bytes. Not for concurrent
// use.
class Provider : NonCopyable, protected CipherHalves {
  public:
    explicit Provider(Cipher cipher) : cipher_(cipher), tag_size_(tag_size_of(cipher)) {}
    virtual ~Provider() = default;

    [[nodiscard]] Cipher cipher() const { return cipher_; }
    [[nodiscard]] std::size_t tag_size() const { return tag_size_; }
    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual std::string version() const = 0;

    // Texts from that size up go to another library, which is faster for them.
    void leave_long_texts_to(std::unique_ptr<Provider> other, std::size_t least_size) {
        for_long_texts_ = std::move(other);
        least_long_size_ = least_size;
    }
    // That one, or else this.
    [[nodiscard]] const Provider& for_long_texts() const {
        return for_long_texts_ ? *for_long_texts_ : *this;
    }

    void seal(const AeadInput& input, Byte* ciphertext, Bytes tag) {
        if (ahead_.serves(input))
            return ahead_.seal(input, ciphertext, tag.first<kTagSize>());
        library_for(input.text.size()).encrypt(input, ciphertext, tag);
        wipe_traces(stack_to_wipe(input.text.size()));
    }

    // On failure the output holds zeros, never unauthenticated text.
    [[nodiscard]] bool open(const AeadInput& input, ConstBytes tag, Byte* plaintext) {
        bool authentic = false;
        if (ahead_.serves(input)) {
            authentic = ahead_.open(input, tag.first<kTagSize>(), plaintext);
        } else {
            authentic = library_for(input.text.size()).decrypt(input, tag, plaintext);
            wipe_traces(stack_to_wipe(input.text.size()));
        }
        if (!authentic) [[unlikely]]
            wipe({plaintext, input.text.size()});
        return authentic;
    }

    // Makes a short record with this nonce, and of up to this size, quicker. The key must
    // stay as it is, where it is, until forget().
    void prepare(KeyView key, const Nonce& nonce, std::size_t text_size) {
        if (cipher_ == Cipher::chacha20poly1305)
            ahead_.prepare(key, nonce, text_size);
    }

    // Wipes whatever has been kept of the key at this address.
    void forget(KeyView key) {
        ahead_.forget(key);
        forget_expansion(key);
        if (for_long_texts_)
            for_long_texts_->forget(key);
    }

    // Other threads will run the same library meanwhile.
    virtual void note_concurrent_use() {}

    [[nodiscard]] std::size_t stack_to_wipe(std::size_t text_size) const {
        return text_size < std::min(shallow_below_, least_long_size_) ? kShallowCipherStack
                                                                      : kCipherStack;
    }

  protected:
    // For a library that needs less than kShallowCipherStack for a text below that size.
    void use_shallow_stack(std::size_t below) { shallow_below_ = below; }

  private:
    Provider& library_for(std::size_t text_size) {
        return text_size < least_long_size_ ? *this : *for_long_texts_;
    }
    virtual void forget_expansion(KeyView /*key*/) {}
    virtual void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) = 0;
    virtual bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) = 0;

    Cipher cipher_;
    std::size_t tag_size_;
    std::size_t shallow_below_ = 0;
    std::size_t least_long_size_ = SIZE_MAX;
    std::unique_ptr<Provider> for_long_texts_;
    KeystreamAhead ahead_{*this};
};

// Each gives null if this CPU, or the library's configuration, cannot run the cipher.
std::unique_ptr<Provider> make_sodium_provider(Cipher cipher = Cipher::chacha20poly1305);
std::unique_ptr<Provider> make_aegis_provider(Cipher cipher); // which is libsodium's too
std::unique_ptr<Provider> make_gcrypt_provider(Cipher cipher);
std::unique_ptr<Provider> make_openssl_provider(Cipher cipher);
std::unique_ptr<Provider> make_ipsec_mb_provider(Cipher cipher);

} // namespace mpisecure
