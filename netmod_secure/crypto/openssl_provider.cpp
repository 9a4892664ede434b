#include "crypto/provider.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>

namespace mpisecure {
namespace {

using Context = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

class OpensslProvider final : public Provider {
  public:
    OpensslProvider(Cipher cipher, Context context)
        : Provider(cipher), context_(std::move(context)) {}

    [[nodiscard]] std::string_view name() const override { return "openssl"; }
    [[nodiscard]] std::string version() const override {
        return OpenSSL_version(OPENSSL_VERSION_STRING);
    }

  private:
    void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) override {
        const bool sealed = crypt(input, ciphertext, true) && finish() &&
                            control(EVP_CTRL_AEAD_GET_TAG, tag.data());
        if (!forget_key() || !sealed)
            fail("OpenSSL could not seal a record");
    }

    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) override {
        std::array<Byte, kTagSize> expected{};
        copy_bytes(tag, expected.data());
        const bool opened = crypt(input, plaintext, false) &&
                            control(EVP_CTRL_AEAD_SET_TAG, expected.data()) && finish();
        return forget_key() && opened;
    }

    bool crypt(const AeadInput& input, Byte* output, bool encrypt) {
        return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, input.key.data(),
                                 input.nonce.data(), encrypt ? 1 : 0) == 1 &&
               update(input.associated, nullptr) && update(input.text, output);
    }

    // OpenSSL takes a null input to mean the end of the message.
    bool update(ConstBytes input, Byte* output) {
        int written = 0;
        return input.empty() || EVP_CipherUpdate(context_.get(), output, &written, input.data(),
                                                 static_cast<int>(input.size())) == 1;
    }

    bool finish() {
        Byte none = 0;
        int written = 0;
        return EVP_CipherFinal_ex(context_.get(), &none, &written) == 1;
    }

    bool control(int command, Byte* tag) {
        return EVP_CIPHER_CTX_ctrl(context_.get(), command, kTagSize, tag) == 1;
    }

    // The context is on the ordinary heap, which children and core dumps see. ChaCha20 keeps its
    // last block of keystream there until another message begins.
    bool forget_key() {
        static constexpr std::array<Byte, kKeySize> kZeros{};
        if (cipher() == Cipher::chacha20poly1305)
            return crypt({kZeros, {}, ConstBytes(kZeros).first(1), {}}, nullptr, true);
        return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, kZeros.data(), nullptr, -1) == 1;
    }

    Context context_;
};

} // namespace

std::unique_ptr<Provider> make_openssl_provider(Cipher wanted) {
    // OpenSSL's exit handler could run before one of the program's that calls MPI. If the program
    // has started OpenSSL itself, that handler stays, and after it this call fails.
    if (is_aegis(wanted) || OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) != 1)
        return nullptr;
    // A FIPS configuration has no ChaCha20. The program's error queue is left as it was.
    ERR_set_mark();
    const std::unique_ptr<EVP_CIPHER, decltype(&EVP_CIPHER_free)> cipher(
        EVP_CIPHER_fetch(nullptr, std::string(name_of(wanted)).c_str(), nullptr), EVP_CIPHER_free);
    Context context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
    const bool usable =
        cipher && context &&
        EVP_CipherInit_ex(context.get(), cipher.get(), nullptr, nullptr, nullptr, 1) == 1;
    ERR_pop_to_mark();
    return usable ? std::make_unique<OpensslProvider>(wanted, std::move(context)) : nullptr;
}

} // namespace mpisecure
