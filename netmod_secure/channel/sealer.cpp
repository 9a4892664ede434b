#include "channel/sealer.h"

#include <utility>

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
    if (used_.bytes >= limits_.bytes || used_.records >= limits_.records) {
        key_ = key_.next();
        ++epoch_;
        used_ = {};
    }
    used_.bytes += plaintext.size();
    ++used_.records;
    return {*this, {sender_, kind, epoch_, sequence_++, card}, plaintext};
}

void Sealer::Sealed::write_to(Bytes output) {
    // The plaintext may have changed since the first time, and the nonce has not.
    if (std::exchange(written_, true) || header_.sequence + 1 != sealer_.sequence_ ||
        output.size() != size())
        fail("internal error: a record was written twice, late, or to the wrong size");
    Writer associated(output.subspan(plaintext_.size() + kTagSize));
    write_header(associated, header_);
    sealer_.key_.provider().seal(
        {sealer_.key_.view(), nonce_of(header_.sequence), associated.written(), plaintext_},
        output.data(), output.subspan(plaintext_.size()).first<kTagSize>());
}

} // namespace mpisecure
