#include "channel/opener.h"

#include <utility>

namespace mpisecure {
namespace {

bool open_with(Provider& provider, KeyView key, const Record& record, Bytes output) {
    return provider.open(
        {key, nonce_of(record.header.sequence), record.associated, record.ciphertext}, record.tag(),
        output.data());
}

} // namespace

// An exception between these two leaves the channel ended.
void Opener::begin_turn(const Record& record) {
    expect(!std::exchange(ended_, true), "an earlier record ended the channel");
    expect(record.header.sequence >= sequence_, "its sequence number is a repeat");
    expect(record.header.sequence == sequence_, "it is out of sequence");
}

void Opener::end_turn() {
    ++sequence_;
    ended_ = false;
}

ConstBytes Opener::open(const Record& record, Bytes output) {
    begin_turn(record);
    expect(record.ciphertext.size() <= output.size(), "it is longer than what was announced");
    const bool sealed = record.protection == Protection::sealed;
    if (sealed)
        authenticate(record, output);
    end_turn();
    return sealed ? output.first(record.ciphertext.size()) : record.ciphertext;
}

[[gnu::noinline]] void Opener::open_forwarding(const Record& record, ForwardedBlock& block,
                                               Lender* lender) {
    const std::size_t missing = block.size_ - block.filled_.size();
    expect(record.piece_is_attached ? block.filled_.empty() && record.piece.size() == missing
                                    : record.piece.size() <= missing,
           "its size is not what was announced");
    open(record, block.key_.writable());
    wipe_traces(kCipherStack);
    // A block that we pass on through shared memory must be copied to our own segment.
    if (record.piece_is_attached && !block.is_shared()) {
        block.loan_ = lender->lend();
        block.filled_ = record.piece;
    } else {
        copy_bytes(record.piece, block.extend(record.piece.size()).data());
    }
}

bool Opener::open_aside(Provider& provider, const Record& record, Bytes output) const {
    return record.ciphertext.size() <= output.size() && open_with(provider, key(), record, output);
}

void Opener::count_opened_aside(const Record& record, bool authentic) {
    begin_turn(record);
    expect(authentic, "its tag is wrong");
    end_turn();
}

void Opener::authenticate(const Record& record, Bytes output) {
    if (record.header.epoch != epoch_)
        return authenticate_with_next_key(record, output);
    expect(open_with(key_.provider(), key(), record, output), "its tag is wrong");
}

// A sender replaces its key at most once for each record.
void Opener::authenticate_with_next_key(const Record& record, Bytes output) {
    expect(record.header.epoch == static_cast<std::uint16_t>(epoch_ + 1),
           "its key epoch is impossible");
    TrafficKey next = key_.next();
    expect(open_with(key_.provider(), next.view(), record, output), "its tag is wrong");
    key_ = std::move(next);
    ++epoch_;
}

} // namespace mpisecure
