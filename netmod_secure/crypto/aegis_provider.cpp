#include "config.h"
#include "crypto/provider.h"

#include <sodium.h>

#ifdef AEGIS_IS_PRIVATE
// See src/libsodium/Makefile.mk. Every AEAD of libsodium's has the same signatures.
#define MPISECURE_AEGIS(name) private_##name
extern "C" {
decltype(sodium_init) private_sodium_init;
decltype(sodium_version_string) private_sodium_version_string;
decltype(crypto_aead_aes256gcm_encrypt_detached) private_crypto_aead_aegis128l_encrypt_detached,
    private_crypto_aead_aegis256_encrypt_detached;
decltype(crypto_aead_aes256gcm_decrypt_detached) private_crypto_aead_aegis128l_decrypt_detached,
    private_crypto_aead_aegis256_decrypt_detached;
}
#else
#define MPISECURE_AEGIS(name) name
#endif

namespace mpisecure {

#ifdef HAVE_AEGIS
namespace {

class AegisProvider final : public Provider {
  public:
    explicit AegisProvider(Cipher cipher)
        : Provider(cipher), is_128l_(cipher == Cipher::aegis128l),
          encrypt_(is_128l_ ? MPISECURE_AEGIS(crypto_aead_aegis128l_encrypt_detached)
                            : MPISECURE_AEGIS(crypto_aead_aegis256_encrypt_detached)),
          decrypt_(is_128l_ ? MPISECURE_AEGIS(crypto_aead_aegis128l_decrypt_detached)
                            : MPISECURE_AEGIS(crypto_aead_aegis256_decrypt_detached)) {
        use_shallow_stack(kAegisStack, SIZE_MAX);
    }

    [[nodiscard]] std::string_view name() const override { return "libsodium"; }
    [[nodiscard]] std::string version() const override {
        return MPISECURE_AEGIS(sodium_version_string)();
    }

  private:
    // Ours, filled up with zeros. AEGIS-128L takes only half of our key, and the other half masks
    // its nonce, so that one guess does not try all the keys of a job. It is wiped with the stack.
    [[nodiscard]] std::array<Byte, 32> long_nonce(const AeadInput& input) const {
        std::array<Byte, 32> nonce{};
        copy_bytes(input.nonce, nonce.data());
        for (std::size_t at = 0; is_128l_ && at < kKeySize / 2; ++at)
            nonce[at] ^= input.key[kKeySize / 2 + at];
        return nonce;
    }

    void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) override {
        if (encrypt_(ciphertext, tag.data(), nullptr, input.text.data(), input.text.size(),
                     input.associated.data(), input.associated.size(), nullptr,
                     long_nonce(input).data(), input.key.data()) != 0)
            fail("libsodium could not seal a record");
    }

    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) override {
        return decrypt_(plaintext, nullptr, input.text.data(), input.text.size(), tag.data(),
                        input.associated.data(), input.associated.size(), long_nonce(input).data(),
                        input.key.data()) == 0;
    }

    bool is_128l_;
    decltype(&crypto_aead_aes256gcm_encrypt_detached) encrypt_;
    decltype(&crypto_aead_aes256gcm_decrypt_detached) decrypt_;
};

} // namespace

std::unique_ptr<Provider> make_aegis_provider(Cipher cipher) {
    return has_aegis() && MPISECURE_AEGIS(sodium_init)() >= 0
               ? std::make_unique<AegisProvider>(cipher)
               : nullptr;
}
#else
std::unique_ptr<Provider> make_aegis_provider(Cipher /*cipher*/) {
    return nullptr;
}
#endif

} // namespace mpisecure
