#include "crypto/provider.h"

#include <intel-ipsec-mb.h>

namespace mpisecure {
namespace {

using Manager = std::unique_ptr<IMB_MGR, decltype(&free_mb_mgr)>;

// Uses the job interface, which is faster than init/update/finalize for short
// records. A ChaCha20-Poly1305 job completes within its submission.
class IpsecMbProvider final : public Provider {
  public:
    explicit IpsecMbProvider(Manager manager) : manager_(std::move(manager)) {}

    [[nodiscard]] std::string_view name() const override { return "ipsec-mb"; }
    [[nodiscard]] std::string version() const override { return imb_get_version_str(); }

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

    bool run(IMB_CIPHER_DIRECTION direction, const AeadInput& input, Byte* output,
             std::span<Byte, kTagSize> tag) {
        IMB_MGR* manager = manager_.get();
        IMB_JOB* job = IMB_GET_NEXT_JOB(manager);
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
        return IMB_SUBMIT_JOB(manager) == job && job->status == IMB_STATUS_COMPLETED;
    }

    Manager manager_;
};

} // namespace

std::unique_ptr<Provider> make_ipsec_mb_provider() {
    Manager manager(alloc_mb_mgr(0), free_mb_mgr);
    if (!manager)
        return nullptr;
    IMB_ARCH architecture = IMB_ARCH_NONE;
    init_mb_mgr_auto(manager.get(), &architecture);
    if (architecture == IMB_ARCH_NONE || imb_get_errno(manager.get()) != 0)
        return nullptr;
    return std::make_unique<IpsecMbProvider>(std::move(manager));
}

} // namespace mpisecure
