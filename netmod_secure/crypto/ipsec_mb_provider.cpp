#include "crypto/guarded.h"
#include "crypto/provider.h"

#include <intel-ipsec-mb.h>

namespace mpisecure {
namespace {

using Manager = std::unique_ptr<IMB_MGR, decltype(&free_mb_mgr)>;

class IpsecMbProvider : public Provider {
  public:
    IpsecMbProvider(Cipher cipher, Manager manager)
        : Provider(cipher), manager_(std::move(manager)) {}

    [[nodiscard]] std::string_view name() const override { return "ipsec-mb"; }
    [[nodiscard]] std::string version() const override { return imb_get_version_str(); }

  protected:
    IMB_MGR* manager() { return manager_.get(); }

  private:
    void encrypt(const AeadInput& input, Byte* ciphertext, std::span<Byte, kTagSize> tag) override {
        if (!run(IMB_DIR_ENCRYPT, input, ciphertext, tag))
            fail("ipsec-mb could not seal a record: ",
                 imb_get_strerror(imb_get_errno(manager_.get())));
    }

    // The library computes the tag and leaves the comparison to its caller.
    bool decrypt(const AeadInput& input, std::span<const Byte, kTagSize> tag,
                 Byte* plaintext) override {
        std::array<Byte, kTagSize> computed{};
        return run(IMB_DIR_DECRYPT, input, plaintext, computed) &&
               equal_in_constant_time(computed, tag);
    }

    virtual bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
                     std::span<Byte, kTagSize> tag) = 0;

    Manager manager_;
};

// Uses the job interface, which is faster than init/update/finalize for short
// records. A ChaCha20-Poly1305 job completes within its submission.
class IpsecMbChaCha final : public IpsecMbProvider {
  public:
    explicit IpsecMbChaCha(Manager manager)
        : IpsecMbProvider(Cipher::chacha20poly1305, std::move(manager)) {}

  private:
    bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
             std::span<Byte, kTagSize> tag) override {
        IMB_JOB* job = IMB_GET_NEXT_JOB(manager());
        job->cipher_mode = IMB_CIPHER_CHACHA20_POLY1305;
        job->hash_alg = IMB_AUTH_CHACHA20_POLY1305;
        job->chain_order = IMB_ORDER_HASH_CIPHER;
        job->cipher_direction = direction;
        job->enc_keys = job->dec_keys = input.key.data();
        job->key_len_in_bytes = input.key.size();
        job->iv = input.nonce.data();
        job->iv_len_in_bytes = input.nonce.size();
        job->u.CHACHA20_POLY1305.aad = input.associated.data();
        job->u.CHACHA20_POLY1305.aad_len_in_bytes = input.associated.size();
        job->src = input.text.data();
        job->dst = output;
        job->cipher_start_src_offset_in_bytes = job->hash_start_src_offset_in_bytes = 0;
        job->msg_len_to_cipher_in_bytes = job->msg_len_to_hash_in_bytes = input.text.size();
        job->auth_tag_output = tag.data();
        job->auth_tag_output_len_in_bytes = tag.size();
        return IMB_SUBMIT_JOB(manager()) == job && job->status == IMB_STATUS_COMPLETED;
    }
};

// Expanding a key takes longer than sealing a small record, so recent ones are kept.
class IpsecMbGcm final : public IpsecMbProvider {
  public:
    explicit IpsecMbGcm(Manager manager) : IpsecMbProvider(Cipher::aes256gcm, std::move(manager)) {}

  private:
    struct alignas(64) ExpandedKey { // the header aligns it only if LINUX is defined
        gcm_key_data rounds;
        std::array<Byte, kKeySize> key;
        bool filled;

        [[nodiscard]] bool is(KeyView other) const { return filled && same_key(key, other); }
    };
    struct State {
        std::array<ExpandedKey, 32> keys;
        gcm_context_data context;
    };

    void forget_expansion(KeyView key) override {
        if (ExpandedKey& kept = expansion_of(key); kept.is(key))
            wipe({reinterpret_cast<Byte*>(&kept), sizeof kept});
        wipe_traces(kCipherStack);
    }

    ExpandedKey& expansion_of(KeyView key) {
        return state_->keys[place_of(key) % state_->keys.size()];
    }

    bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
             std::span<Byte, kTagSize> tag) override {
        ExpandedKey& kept = expansion_of(input.key);
        if (!kept.is(input.key)) {
            IMB_AES256_GCM_PRE(manager(), input.key.data(), &kept.rounds);
            copy_bytes(input.key, kept.key.data());
            kept.filled = true;
        }
        const auto crypt =
            direction == IMB_DIR_ENCRYPT ? manager()->gcm256_enc : manager()->gcm256_dec;
        crypt(&kept.rounds, &state_->context, output, input.text.data(), input.text.size(),
              input.nonce.data(), input.associated.data(), input.associated.size(), tag.data(),
              tag.size());
        return imb_get_errno(manager()) == 0;
    }

    Guarded<State> state_ = make_guarded<State>();
};

} // namespace

std::unique_ptr<Provider> make_ipsec_mb_provider(Cipher cipher) {
    Manager manager(alloc_mb_mgr(0), free_mb_mgr);
    if (!manager)
        return nullptr;
    IMB_ARCH architecture = IMB_ARCH_NONE;
    init_mb_mgr_auto(manager.get(), &architecture);
    if (architecture == IMB_ARCH_NONE || imb_get_errno(manager.get()) != 0)
        return nullptr;
    if (cipher == Cipher::aes256gcm)
        return std::make_unique<IpsecMbGcm>(std::move(manager));
    return std::make_unique<IpsecMbChaCha>(std::move(manager));
}

} // namespace mpisecure
