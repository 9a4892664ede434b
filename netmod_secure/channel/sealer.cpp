#include "channel/sealer.h"

#include "keys/key_schedule.h"

namespace mpisecure {

SealedRecord Sealer::seal(RecordKind kind, ConstBytes card, ConstBytes plaintext, Bytes output) {
    if (plaintext.empty() || plaintext.size() > kMaxPlaintextSize)
        fail("internal error: a record of ", plaintext.size(), " bytes");
    if (used_.bytes >= limits_.bytes || used_.records >= limits_.records) {
        key_ = next_key(key_);
        ++epoch_;
        used_ = {};
    }
    const std::uint64_t sequence = sequence_++;
    used_.bytes += plaintext.size();
    ++used_.records;

    Writer out(output);
    write_header(out, {sender_, kind, epoch_, sequence, card});
    const AeadInput input{key_.view(), nonce_of(sequence), out.written(), plaintext};
    const Bytes ciphertext = out.reserve(plaintext.size());
    provider_.seal(input, ciphertext.data(), out.reserve(kTagSize).first<kTagSize>());
    return SealedRecord(out.written());
}

} // namespace mpisecure
