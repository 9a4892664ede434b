#include "crypto/guarded.h"
#include "crypto/provider.h"

#include <intel-ipsec-mb.h>
#include <utility>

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
    void encrypt(const AeadInput& input, Byte* ciphertext, Bytes tag) override {
        if (!run(IMB_DIR_ENCRYPT, input, ciphertext, tag.first<kTagSize>()))
            fail("ipsec-mb could not seal a record: ",
                 imb_get_strerror(imb_get_errno(manager_.get())));
    }

    // The library computes the tag and leaves the comparison to its caller.
    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* plaintext) override {
        std::array<Byte, kTagSize> computed{};
        return run(IMB_DIR_DECRYPT, input, plaintext, computed) &&
               same_tag(computed, tag.first<kTagSize>());
    }

    virtual bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
                     std::span<Byte, kTagSize> tag) = 0;

    Manager manager_;
};

// Short records use the job interface, which is faster for them than init/update/finalize.
// A ChaCha20-Poly1305 job completes within its submission.
class IpsecMbChaCha final : public IpsecMbProvider {
  public:
    IpsecMbChaCha(Manager manager, IMB_ARCH architecture)
        : IpsecMbProvider(Cipher::chacha20poly1305, std::move(manager)) {
        if (architecture == IMB_ARCH_AVX512)
            narrow_.reset(alloc_mb_mgr(0));
        if (narrow_)
            init_mb_mgr_avx2(narrow_.get());
    }

  private:
    // Below this, setting up the wide registers costs more than they save.
    static constexpr std::size_t kLeastWide = 640;

    // The library's stream starts at the second block, as the text's does.
    void make_keystream(KeyView key, const Nonce& nonce, Bytes zeros) override {
        const std::size_t head = zeros.size() < kLeastWide ? zeros.size() : Keystream::kBlock;
        CipherHalves::make_keystream(key, nonce, zeros.first(head));
        if (head == zeros.size())
            return;
        IMB_JOB* job = IMB_GET_NEXT_JOB(manager());
        job->cipher_mode = IMB_CIPHER_CHACHA20;
        job->hash_alg = IMB_AUTH_NULL;
        const AeadInput input{key, nonce, {}, zeros.subspan(head)};
        describe_cipher(*job, IMB_DIR_ENCRYPT, input, &zeros[head]);
        if (!submit(manager(), job))
            fail("ipsec-mb could not make keystream");
    }

    void poly1305(KeyView key, ConstBytes message, std::span<Byte, kTagSize> tag) override {
        IMB_MGR* chosen = narrow_ && message.size() < kLeastWide ? narrow_.get() : manager();
        IMB_JOB* job = IMB_GET_NEXT_JOB(chosen);
        job->cipher_mode = IMB_CIPHER_NULL;
        job->hash_alg = IMB_AUTH_POLY1305;
        job->chain_order = IMB_ORDER_HASH_CIPHER;
        job->cipher_direction = IMB_DIR_ENCRYPT;
        job->u.POLY1305._key = key.data();
        describe_hash(*job, message, tag);
        if (!submit(chosen, job))
            fail("ipsec-mb could not run Poly1305");
    }

    bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
             std::span<Byte, kTagSize> tag) override {
        IMB_JOB* job = IMB_GET_NEXT_JOB(manager());
        job->cipher_mode = IMB_CIPHER_CHACHA20_POLY1305;
        job->hash_alg = IMB_AUTH_CHACHA20_POLY1305;
        job->u.CHACHA20_POLY1305.aad = input.associated.data();
        job->u.CHACHA20_POLY1305.aad_len_in_bytes = input.associated.size();
        describe_cipher(*job, direction, input, output);
        describe_hash(*job, input.text, tag);
        return submit(manager(), job);
    }

    static void describe_cipher(IMB_JOB& job, IMB_CIPHER_DIRECTION direction,
                                const AeadInput& input, Byte* output) {
        job.chain_order = IMB_ORDER_HASH_CIPHER;
        job.cipher_direction = direction;
        job.enc_keys = job.dec_keys = input.key.data();
        job.key_len_in_bytes = input.key.size();
        job.iv = input.nonce.data();
        job.iv_len_in_bytes = input.nonce.size();
        job.src = input.text.data();
        job.dst = output;
        job.cipher_start_src_offset_in_bytes = 0;
        job.msg_len_to_cipher_in_bytes = input.text.size();
    }

    static void describe_hash(IMB_JOB& job, ConstBytes message, std::span<Byte, kTagSize> tag) {
        job.src = message.data();
        job.hash_start_src_offset_in_bytes = 0;
        job.msg_len_to_hash_in_bytes = message.size();
        job.auth_tag_output = tag.data();
        job.auth_tag_output_len_in_bytes = tag.size();
    }

    static bool submit(IMB_MGR* to, const IMB_JOB* job) {
        return IMB_SUBMIT_JOB(to) == job && job->status == IMB_STATUS_COMPLETED;
    }

    Manager narrow_{nullptr, free_mb_mgr};
};

// Expanding a key takes longer than sealing a small record, so a key's state keeps the result.
class IpsecMbGcm final : public IpsecMbProvider {
  public:
    explicit IpsecMbGcm(Manager library) : IpsecMbProvider(Cipher::aes256gcm, std::move(library)) {
        use_key_states();
        // With SAFE_DATA the library clears its own secrets, and our wipe is a second guard.
        if ((manager()->features & IMB_FEATURE_SAFE_DATA) != 0)
            use_shallow_stack(kShortGcmStack, 512);
    }

  private:
    static_assert(sizeof(gcm_key_data) <= sizeof KeyState::expansion);

    struct Scratch {
        alignas(kCacheLine) std::array<Byte, sizeof(gcm_key_data)> expansion; // for other keys
        gcm_context_data context;
    };

    bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
             std::span<Byte, kTagSize> tag) override {
        KeyState* const state = input.state;
        auto* rounds = reinterpret_cast<gcm_key_data*>(
            state != nullptr ? state->expansion.data() : scratch_->expansion.data());
        if (state == nullptr || !std::exchange(state->is_expanded, true)) {
            IMB_AES256_GCM_PRE(manager(), input.key.data(), rounds);
            wipe_traces(kCipherStack);
        }
        const auto crypt =
            direction == IMB_DIR_ENCRYPT ? manager()->gcm256_enc : manager()->gcm256_dec;
        crypt(rounds, &scratch_->context, output, input.text.data(), input.text.size(),
              input.nonce.data(), input.associated.data(), input.associated.size(), tag.data(),
              tag.size());
        if (state == nullptr)
            wipe(scratch_->expansion);
        return imb_get_errno(manager()) == 0;
    }

    Guarded<Scratch> scratch_ = make_guarded<Scratch>();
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
    // Before release 2.0.2, its code for older processors reads past the end of its input.
    if (cipher != Cipher::chacha20poly1305 || architecture < IMB_ARCH_AVX2)
        return nullptr;
    return std::make_unique<IpsecMbChaCha>(std::move(manager), architecture);
}

} // namespace mpisecure
