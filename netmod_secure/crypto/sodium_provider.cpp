#include "crypto/provider.h"

#include <sodium.h>

namespace mpisecure {
namespace {

class SodiumProvider final : public Provider {
  public:
    [[nodiscard]] std::string_view name() const override { return "libsodium"; }
    [[nodiscard]] std::string version() const override { return sodium_version_string(); }

  private:
    void encrypt(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag) override {
        if (crypto_aead_chacha20poly1305_ietf_encrypt_detached(
                ciphertext, tag.data(), nullptr, input.text.data(), input.text.size(),
                input.associated.data(), input.associated.size(), nullptr, input.nonce.data(),
                input.key.data()) != 0)
            fail("libsodium could not seal a record");
    }

    bool decrypt(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                 Byte* plaintext) override {
        return crypto_aead_chacha20poly1305_ietf_decrypt_detached(
                   plaintext, nullptr, input.text.data(), input.text.size(), tag.data(),
                   input.associated.data(), input.associated.size(), input.nonce.data(),
                   input.key.data()) == 0;
    }
};

} // namespace

std::unique_ptr<Provider> make_sodium_provider() {
    start_libsodium();
    return std::make_unique<SodiumProvider>();
}

} // namespace mpisecure
