#include "crypto/provider.h"

#include <gcrypt.h>
#include <map>
#include <mutex>

namespace mpisecure {
namespace {

// A handle is never closed, but kept for the next provider. The program may give libgcrypt an
// allocator of its own at any time, which would then be asked to free what malloc gave.
class SpareHandles {
  public:
    static SpareHandles& instance() {
        static auto* spares = new SpareHandles;
        return *spares;
    }

    // Null if libgcrypt refuses one.
    gcry_cipher_hd_t take(Cipher cipher) {
        const std::scoped_lock lock(mutex_);
        if (const auto spare = handles_.extract(cipher))
            return spare.mapped();
        const bool is_gcm = cipher == Cipher::aes256gcm;
        gcry_cipher_hd_t handle = nullptr;
        gcry_cipher_open(&handle, is_gcm ? GCRY_CIPHER_AES256 : GCRY_CIPHER_CHACHA20,
                         is_gcm ? GCRY_CIPHER_MODE_GCM : GCRY_CIPHER_MODE_POLY1305, 0);
        return handle;
    }
    void keep(Cipher cipher, gcry_cipher_hd_t handle) {
        const std::scoped_lock lock(mutex_);
        handles_.emplace(cipher, handle);
    }

  private:
    std::mutex mutex_;
    std::multimap<Cipher, gcry_cipher_hd_t> handles_;
};

class GcryptProvider final : public Provider {
  public:
    GcryptProvider(Cipher cipher, gcry_cipher_hd_t handle) : Provider(cipher), handle_(handle) {}
    ~GcryptProvider() override { SpareHandles::instance().keep(cipher(), handle_); }

    [[nodiscard]] std::string_view name() const override { return "libgcrypt"; }
    [[nodiscard]] std::string version() const override { return gcry_check_version(nullptr); }

  private:
    void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) override {
        const bool sealed = crypt(gcry_cipher_encrypt, input, ciphertext) &&
                            gcry_cipher_gettag(handle_, tag.data(), tag.size()) == 0;
        if (!forget_key() || !sealed)
            fail("libgcrypt could not seal a record");
    }

    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) override {
        const bool opened = crypt(gcry_cipher_decrypt, input, plaintext) &&
                            gcry_cipher_checktag(handle_, tag.data(), tag.size()) == 0;
        return forget_key() && opened;
    }

    // libgcrypt takes a null input to mean that the output is the input.
    bool crypt(decltype(&gcry_cipher_encrypt) direction, const AeadInput& input, Byte* output) {
        const auto& [key, nonce, associated, text, state] = input;
        return gcry_cipher_setkey(handle_, key.data(), key.size()) == 0 &&
               gcry_cipher_setiv(handle_, nonce.data(), nonce.size()) == 0 &&
               gcry_cipher_authenticate(handle_, associated.data(), associated.size()) == 0 &&
               (text.empty() ||
                direction(handle_, output, text.size(), text.data(), text.size()) == 0);
    }

    // The handle is on the ordinary heap, which children and core dumps see. The reset wipes the
    // keystream and the one-time key that are left there.
    bool forget_key() {
        static constexpr std::array<Byte, kKeySize> kZeros{};
        return gcry_cipher_reset(handle_) == 0 &&
               gcry_cipher_setkey(handle_, kZeros.data(), kZeros.size()) == 0;
    }

    gcry_cipher_hd_t handle_;
};

} // namespace

// Its secure memory, its random numbers and the end of its start are the program's to set up,
// before MPI_Init or after. A library may only ask for the version. FIPS mode has no ChaCha20,
// and takes no nonce for GCM.
std::unique_ptr<Provider> make_gcrypt_provider(Cipher cipher) {
    if (is_aegis(cipher) || gcry_check_version("1.9.0") == nullptr || gcry_fips_mode_active())
        return nullptr;
    gcry_cipher_hd_t handle = SpareHandles::instance().take(cipher);
    return handle != nullptr ? std::make_unique<GcryptProvider>(cipher, handle) : nullptr;
}

} // namespace mpisecure
