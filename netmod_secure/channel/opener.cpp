#include "channel/opener.h"

#include <utility>

namespace mpisecure {
namespace {

bool open_with(Provider& provider, KeyView key, const Record& record, Bytes output,
               KeyState* state = nullptr) {
    return provider.open(
        {key, nonce_of(record.header.sequence), record.associated, record.ciphertext, state},
        record.tag(), output.data());
}

} // namespace

// An exception between these two leaves the channel ended.
void Opener::begin_turn(std::uint64_t sequence) {
    expect(!std::exchange(ended_, true), "an earlier record ended the channel");
    expect(sequence >= sequence_, "its sequence number is a repeat");
    expect(sequence == sequence_, "it is out of sequence");
}

void Opener::end_turn() {
    ++sequence_;
    ended_ = false;
}

ConstBytes Opener::open(const Record& record, Bytes output) {
    begin_turn(record.header.sequence);
    expect(record.ciphertext.size() <= output.size(), "it is longer than what was announced");
    const bool sealed = record.protection == Protection::sealed;
    if (sealed)
        authenticate(record, output);
    end_turn();
    return sealed ? output.first(record.ciphertext.size()) : record.ciphertext;
}

ConstBytes Opener::open_usual(ConstBytes record, Protection protection, Byte* output) {
    begin_turn(sequence_);
    Reader in(record);
    const ConstBytes header = in.take_last(kCompactHeaderSize);
    const ConstBytes with_tag = in.take(in.remaining());
    const bool sealed = protection == Protection::sealed;
    const ConstBytes text = without_tag(with_tag, sealed ? key_.provider().tag_size() : 0);
    expect(!sealed || key_.provider().open({key(), nonce_of(sequence_), header, text, key_.state()},
                                           with_tag.subspan(text.size()), output),
           "its tag is wrong");
    end_turn();
    return {sealed ? output : text.data(), text.size()};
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
    begin_turn(record.header.sequence);
    expect(authentic, "its tag is wrong");
    end_turn();
}

void Opener::authenticate(const Record& record, Bytes output) {
    if (record.header.epoch != epoch_)
        return authenticate_with_next_key(record, output);
    expect(open_with(key_.provider(), key(), record, output, key_.state()), "its tag is wrong");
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
