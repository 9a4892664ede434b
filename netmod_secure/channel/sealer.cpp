#include "channel/sealer.h"

namespace mpisecure {
namespace {

// GCM's margin shrinks with the square of what a key has sealed. These keep an
// attacker's advantage below 2^-70.
constexpr RekeyLimits kGcmLimits = {4 * kGiB, 16 * kMiB};

} // namespace

Sealer::Sealer(Provider& provider, Secret key, ProcessId sender, RekeyLimits limits)
    : key_(provider, std::move(key)), sender_(sender), limits_(limits) {
    if (provider.cipher() == Cipher::aes256gcm)
        limits_ = {std::min(limits.bytes, kGcmLimits.bytes),
                   std::min(limits.records, kGcmLimits.records)};
}

Sealer::Sealed Sealer::seal(RecordKind kind, ConstBytes card, ConstBytes plaintext) {
    if (plaintext.empty() || plaintext.size() > kMaxPlaintextSize)
        fail("internal error: a record of ", plaintext.size(), " bytes");
    spend(plaintext.size());
    return {*this, {sender_, kind, epoch_, sequence_++, card}, plaintext, nullptr};
}

Sealer::Sealed Sealer::carry(const ForwardedBlock& forwarded, std::size_t offset,
                             std::size_t size) {
    if (size == 0 || size > kMaxPlaintextSize || offset + size > forwarded.filled().size())
        fail("internal error: a piece of a forwarded block that is not there");
    spend(kKeySize);
    return {*this,
            {sender_,
             RecordKind::forwarding,
             epoch_,
             sequence_++,
             {},
             static_cast<std::uint32_t>(size)},
            forwarded.key_.view(),
            &forwarded.filled()[offset]};
}

void Sealer::spend(std::size_t plaintext_size) {
    if (rekey_due()) {
        key_ = key_.next();
        ++epoch_;
        used_ = {};
    }
    used_.bytes += plaintext_size;
    ++used_.records;
}

void Sealer::Sealed::write_with(Provider& provider, Bytes output) {
    note_writing(output); // a second time, the plaintext may have changed, and the nonce has not
    if (header_.epoch != sealer_.epoch_)
        fail("internal error: a record was written after its key had gone");
    copy_bytes({forwarded_, header_.block_size}, output.data());
    output = output.subspan(header_.block_size);
    Writer associated(output.subspan(plaintext_.size() + kTagSize));
    write_header(associated, header_);
    provider.seal({sealer_.key(), nonce_of(header_.sequence), associated.written(), plaintext_},
                  output.data(), output.subspan(plaintext_.size()).first<kTagSize>());
    if (forwarded_ != nullptr)
        wipe_traces(kCipherStack); // of the plaintext, which is a key
}

void Sealer::Clear::write_to(Bytes output) {
    note_writing(output);
    Writer out(output);
    out.put(plaintext_);
    write_header(out, header_);
}

} // namespace mpisecure
