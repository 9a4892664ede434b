#include "crypto/provider.h"

#include <sodium.h>

namespace mpisecure {
namespace {

class SodiumProvider final : public Provider {
  public:
    explicit SodiumProvider(Cipher cipher)
        : Provider(cipher), encrypt_(cipher == Cipher::aes256gcm
                                         ? crypto_aead_aes256gcm_encrypt_detached
                                         : crypto_aead_chacha20poly1305_ietf_encrypt_detached),
          decrypt_(cipher == Cipher::aes256gcm
                       ? crypto_aead_aes256gcm_decrypt_detached
                       : crypto_aead_chacha20poly1305_ietf_decrypt_detached) {}

    [[nodiscard]] std::string_view name() const override { return "libsodium"; }
    [[nodiscard]] std::string version() const override { return sodium_version_string(); }

  private:
    void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) override {
        if (encrypt_(ciphertext, tag.data(), nullptr, input.text.data(), input.text.size(),
                     input.associated.data(), input.associated.size(), nullptr, input.nonce.data(),
                     input.key.data()) != 0)
            fail("libsodium could not seal a record");
    }

    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) override {
        return decrypt_(plaintext, nullptr, input.text.data(), input.text.size(), tag.data(),
                        input.associated.data(), input.associated.size(), input.nonce.data(),
                        input.key.data()) == 0;
    }

    decltype(&crypto_aead_aes256gcm_encrypt_detached) encrypt_;
    decltype(&crypto_aead_aes256gcm_decrypt_detached) decrypt_;
};

} // namespace

std::unique_ptr<Provider> make_sodium_provider(Cipher cipher) {
    start_libsodium();
    if (is_aegis(cipher))
        return make_aegis_provider(cipher);
    if (cipher == Cipher::aes256gcm && crypto_aead_aes256gcm_is_available() == 0)
        return nullptr;
    return std::make_unique<SodiumProvider>(cipher);
}

} // namespace mpisecure
