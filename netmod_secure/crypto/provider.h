#pragma once

#include "base/non_copyable.h"
#include "crypto/cipher.h"
#include "crypto/key_state.h"
#include "crypto/traces.h"

#include <string>

namespace mpisecure {

// One library's code for one cipher. The output has room for as many
// bytes as the input text. It may be the text itself, and otherwise does not overlap it. A tag has
// tag_size() bytes. Not for concurrent use.
class Provider : NonCopyable, protected CipherHalves {
  public:
    explicit Provider(Cipher cipher)
        : cipher_(cipher), lends_states_(cipher == Cipher::chacha20poly1305) {}
    virtual ~Provider() = default;

    [[nodiscard]] Cipher cipher() const { return cipher_; }
    [[nodiscard]] std::size_t tag_size() const { return tag_size_of(cipher_); }
    [[nodiscard]] virtual std::string_view name() const = 0;
    [[nodiscard]] virtual std::string version() const = 0;

    // Texts from that size up go to another library, which is faster for them.
    void leave_long_texts_to(std::unique_ptr<Provider> other, std::size_t least_size) {
        for_long_texts_ = std::move(other);
        least_long_size_ = least_size;
        lends_states_ = lends_states_ || for_long_texts_->lends_states_;
        shallow_below_ = std::min(shallow_below_, least_size);
    }
    // That one, or else this.
    [[nodiscard]] const Provider& for_long_texts() const {
        return for_long_texts_ ? *for_long_texts_ : *this;
    }

    void seal(const AeadInput& input, Byte* ciphertext, Bytes tag) {
        if (Keystream* stream = keystream_for(input))
            return ahead_.seal(*stream, input, ciphertext, tag.data());
        library_for(input.text.size()).encrypt(input, ciphertext, tag);
        wipe_traces(stack_to_wipe(input.text.size()));
    }

    // On failure the output holds zeros, never unauthenticated text.
    [[nodiscard]] bool open(const AeadInput& input, ConstBytes tag, Byte* plaintext) {
        bool authentic = false;
        if (Keystream* stream = keystream_for(input)) {
            authentic = ahead_.open(*stream, input, tag.data(), plaintext);
        } else {
            authentic = library_for(input.text.size()).decrypt(input, tag, plaintext);
            wipe_traces(stack_to_wipe(input.text.size()));
        }
        if (!authentic) [[unlikely]]
            wipe({plaintext, input.text.size()});
        return authentic;
    }

    // A state makes a key's short records quicker. `last` is what this call gave the last time. The
    // key must stay as it is, where it is, until take_back(). Null if there is none for it.
    KeyState* state_for(KeyView key, KeyState* last) {
        return !lends_states_ || KeyStates::renew(last, key) ? last : states_.lend(key);
    }
    void take_back(KeyState* state, KeyView key) { states_.take_back(state, key); }
    // For when there is nothing else to do.
    void work_ahead() { ahead_.step(); }

    [[nodiscard]] std::size_t stack_to_wipe(std::size_t text_size) const {
        return text_size < shallow_below_ ? shallow_stack_ : kCipherStack;
    }

  protected:
    // For a library that needs less stack than that for a text below that size.
    void use_shallow_stack(std::size_t depth, std::size_t below) {
        shallow_stack_ = depth;
        shallow_below_ = below;
    }
    // For a library that keeps a key's expansion in its state.
    void use_key_states() { lends_states_ = true; }

  private:
    Keystream* keystream_for(const AeadInput& input) {
        if (input.state == nullptr || cipher_ != Cipher::chacha20poly1305)
            return nullptr;
        Keystream& stream = input.state->keystreams[input.nonce[kNonceCounterAt] % 2];
        return ahead_.spend(stream, input) ? &stream : nullptr;
    }
    Provider& library_for(std::size_t text_size) {
        return text_size < least_long_size_ ? *this : *for_long_texts_;
    }
    virtual void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) = 0;
    virtual bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) = 0;

    Cipher cipher_;
    bool lends_states_;
    std::size_t shallow_stack_ = kCipherStack;
    std::size_t shallow_below_ = 0;
    std::size_t least_long_size_ = SIZE_MAX;
    std::unique_ptr<Provider> for_long_texts_;
    KeyStates states_;
    KeystreamAhead ahead_{*this};
};

// Each gives null if this CPU, or the library's configuration, cannot run the cipher.
std::unique_ptr<Provider> make_sodium_provider(Cipher cipher = Cipher::chacha20poly1305);
std::unique_ptr<Provider> make_aegis_provider(Cipher cipher); // which is libsodium's too
std::unique_ptr<Provider> make_gcrypt_provider(Cipher cipher);
std::unique_ptr<Provider> make_openssl_provider(Cipher cipher);
std::unique_ptr<Provider> make_ipsec_mb_provider(Cipher cipher);

} // namespace mpisecure
