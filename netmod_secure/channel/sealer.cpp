#include "channel/sealer.h"

namespace mpisecure {
namespace {

// GCM's margin shrinks with the square of what a key has sealed. These keep an
// attacker's advantage below 2^-70. The other ciphers' limits are beyond the settings' ranges:
// AEGIS may seal 2^48 records with one key.
constexpr RekeyLimits kGcmLimits = {4 * kGiB, 16 * kMiB};

} // namespace

Sealer::Sealer(Provider& provider, Secret key, ProcessId sender, RekeyLimits limits)
    : key_(provider, std::move(key)), sender_(sender), limits_(limits) {
    if (provider.cipher() == Cipher::aes256gcm)
        limits_ = {std::min(limits.bytes, kGcmLimits.bytes),
                   std::min(limits.records, kGcmLimits.records)};
}

Sealer::Unwritten Sealer::seal(RecordKind kind, ConstBytes card, ConstBytes plaintext) {
    if (plaintext.empty() || plaintext.size() > kMaxPlaintextSize)
        fail("internal error: a record of ", plaintext.size(), " bytes");
    spend(plaintext.size());
    return {*this,
            {sender_, kind, epoch_, sequence_++, card, 0, form_},
            plaintext,
            size_of(card.size(), plaintext.size(), Protection::sealed)};
}

SealedRecord Sealer::seal_frames(const Writer& frames, Bytes room) {
    Provider& provider = key_.provider();
    const Bytes text = frames.written();
    if (room.size() != text.size() + provider.tag_size() + kCompactHeaderSize)
        fail("internal error: a record was written to the wrong size");
    spend(text.size());
    const bool in_place = room.size() <= std::min(2 * kCacheLine, frames.capacity());
    const Bytes output(in_place ? text.data() : room.data(), room.size());
    const Bytes header = output.last(kCompactHeaderSize);
    Writer(header).put(compact_header(sender_.rank, RecordKind::frames, epoch_));
    provider.seal({key(), nonce_of(sequence_++), header, text, key_.state()}, output.data(),
                  output.subspan(text.size(), provider.tag_size()));
    if (in_place)
        copy_bytes(output, room.data());
    return {room, nullptr};
}

SealedRecord Sealer::forward(const ForwardedBlock& block, std::size_t offset, Bytes room) {
    const std::size_t size = room.size() - forwarding_size();
    if (size == 0 || size > kMaxPlaintextSize || offset + size > block.filled_.size())
        fail("internal error: a piece of a forwarded block that is not there");
    copy_bytes(block.filled_.subspan(offset, size), room.data());
    seal_block_key(block, size, room.subspan(size));
    return {room, nullptr};
}

SealedRecord Sealer::attach(const ForwardedBlock& block, Bytes room) {
    if (!block.shared_ || block.filled_.size() != block.size_)
        fail("internal error: an attachment that is not a sealed, shared block");
    seal_block_key(block, block.size_, room);
    return {room, block.shared_.get()};
}

void Sealer::seal_block_key(const ForwardedBlock& block, std::size_t piece_size, Bytes room) {
    spend(kKeySize);
    const RecordHeader header{sender_, RecordKind::forwarding,
                              epoch_,  sequence_++,
                              {},      static_cast<std::uint32_t>(piece_size)};
    Unwritten(*this, header, block.key_.view(), forwarding_size()).write_to(room);
    wipe_traces(kCipherStack); // of the plaintext, which is a key
}

ClearRecord Sealer::leave_clear(RecordKind kind, ConstBytes card, ConstBytes plaintext,
                                Bytes room) {
    Writer out(room);
    if (plaintext.data() == room.data())
        out.reserve(plaintext.size());
    else
        out.put(plaintext);
    write_header(out, {sender_, kind, epoch_, sequence_++, card, 0, form_});
    return ClearRecord(out.written());
}

void Sealer::rekey() {
    key_ = key_.next();
    ++epoch_;
    used_ = {};
}

void Sealer::spend(std::size_t plaintext_size) {
    if (rekey_due())
        rekey();
    used_.bytes += plaintext_size;
    ++used_.records;
}

SealedRecord Sealer::Unwritten::write_with(Provider& provider, Bytes room, KeyState* state) {
    // A second time, the plaintext may have changed, and the nonce has not.
    if (std::exchange(written_, true) || room.size() != size_)
        fail("internal error: a record was written twice, or to the wrong size");
    if (header_.epoch != sealer_.epoch_)
        fail("internal error: a record was written after its key had gone");
    Writer associated(room.subspan(plaintext_.size() + provider.tag_size()));
    write_header(associated, header_);
    provider.seal(
        {sealer_.key(), nonce_of(header_.sequence), associated.written(), plaintext_, state},
        room.data(), room.subspan(plaintext_.size(), provider.tag_size()));
    return {room, nullptr};
}

} // namespace mpisecure
