#include "crypto/provider.h"

#include <gcrypt.h>

namespace mpisecure {
namespace {

class GcryptProvider final : public Provider {
  public:
    GcryptProvider(Cipher cipher, gcry_cipher_hd_t handle)
        : Provider(cipher), handle_(handle, gcry_cipher_close) {}

    [[nodiscard]] std::string_view name() const override { return "libgcrypt"; }
    [[nodiscard]] std::string version() const override { return gcry_check_version(nullptr); }

  private:
    void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) override {
        const bool sealed = crypt(gcry_cipher_encrypt, input, ciphertext) &&
                            gcry_cipher_gettag(handle_.get(), tag.data(), tag.size()) == 0;
        if (!forget_key() || !sealed)
            fail("libgcrypt could not seal a record");
    }

    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) override {
        const bool opened = crypt(gcry_cipher_decrypt, input, plaintext) &&
                            gcry_cipher_checktag(handle_.get(), tag.data(), tag.size()) == 0;
        return forget_key() && opened;
    }

    // libgcrypt takes a null input to mean that the output is the input.
    bool crypt(decltype(&gcry_cipher_encrypt) direction, const AeadInput& input, Byte* output) {
        const auto& [key, nonce, associated, text] = input;
        return gcry_cipher_setkey(handle_.get(), key.data(), key.size()) == 0 &&
               gcry_cipher_setiv(handle_.get(), nonce.data(), nonce.size()) == 0 &&
               gcry_cipher_authenticate(handle_.get(), associated.data(), associated.size()) == 0 &&
               (text.empty() ||
                direction(handle_.get(), output, text.size(), text.data(), text.size()) == 0);
    }

    // The handle is on the ordinary heap, which children and core dumps see. The reset wipes the
    // keystream and the one-time key that are left there.
    bool forget_key() {
        static constexpr std::array<Byte, kKeySize> kZeros{};
        return gcry_cipher_reset(handle_.get()) == 0 &&
               gcry_cipher_setkey(handle_.get(), kZeros.data(), kZeros.size()) == 0;
    }

    std::unique_ptr<gcry_cipher_handle, decltype(&gcry_cipher_close)> handle_;
};

} // namespace

// Its secure memory, its random numbers and the end of its start are the program's to set up,
// before MPI_Init or after. A library may only ask for the version. FIPS mode has no ChaCha20,
// and takes no nonce for GCM.
std::unique_ptr<Provider> make_gcrypt_provider(Cipher cipher) {
    const bool is_gcm = cipher == Cipher::aes256gcm;
    gcry_cipher_hd_t handle = nullptr;
    if (is_aegis(cipher) || gcry_check_version("1.9.0") == nullptr || gcry_fips_mode_active() ||
        gcry_cipher_open(&handle, is_gcm ? GCRY_CIPHER_AES256 : GCRY_CIPHER_CHACHA20,
                         is_gcm ? GCRY_CIPHER_MODE_GCM : GCRY_CIPHER_MODE_POLY1305, 0) != 0)
        return nullptr;
    return std::make_unique<GcryptProvider>(cipher, handle);
}

} // namespace mpisecure
