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
        authenticate(record, output, true);
    end_turn();
    return sealed ? output.first(record.ciphertext.size()) : record.ciphertext;
}

void Opener::open_forwarding(const Record& record, ForwardedBlock& forwarded) {
    expect(record.forwarded().size() <= forwarded.size_ - forwarded.filled_,
           "it is longer than what was announced");
    open(record, forwarded.key_.writable());
    wipe_traces(kCipherStack);
    copy_bytes(record.forwarded(), forwarded.bytes_ + forwarded.filled_);
    forwarded.filled_ += record.forwarded().size();
}

bool Opener::open_aside(Provider& provider, const Record& record, Bytes output) const {
    return record.ciphertext.size() <= output.size() && open_with(provider, key(), record, output);
}

void Opener::count_opened_aside(const Record& record, bool authentic) {
    begin_turn(record);
    expect(authentic, "its tag is wrong");
    end_turn();
}

void Opener::hold(const Record& record, Bytes scratch) {
    expect(!std::exchange(ended_, true), "an earlier record ended the channel");
    const std::uint64_t sequence = record.header.sequence;
    expect(sequence > sequence_ && !held_.contains(sequence), "its sequence number is a repeat");
    expect(sequence - sequence_ <= kMaxEarlyRecords &&
               held_bytes_ + record.whole.size() <= kMaxEarlyBytes,
           "it lies beyond the window");
    expect(record.ciphertext.size() <= scratch.size(), "it is too long");
    if (record.header.kind == RecordKind::forwarding) {
        Secret block_key;
        authenticate(record, block_key.writable(), false);
        wipe_traces(kCipherStack);
    } else if (record.protection == Protection::sealed) {
        authenticate(record, scratch, false);
    }
    held_.emplace(sequence, Held{{record.whole.begin(), record.whole.end()}, record.protection});
    held_bytes_ += record.whole.size();
    ended_ = false;
}

std::optional<Opener::Held> Opener::take_held() {
    if (held_.empty() || held_.begin()->first != sequence_)
        return std::nullopt;
    Held record = std::move(held_.extract(held_.begin()).mapped());
    held_bytes_ -= record.bytes.size();
    return record;
}

void Opener::authenticate(const Record& record, Bytes output, bool advance) {
    const RecordHeader& header = record.header;
    if (header.epoch == epoch_) [[likely]]
        return expect(open_with(key_.provider(), key(), record, output), "its tag is wrong");

    // A sender replaces its key at most once for each record.
    const auto steps = static_cast<std::uint16_t>(header.epoch - epoch_);
    expect(steps <= header.sequence - sequence_ + 1, "its key epoch is impossible");
    TrafficKey later = key_.next();
    for (unsigned step = 1; step < steps; ++step)
        later = later.next();
    expect(open_with(key_.provider(), later.view(), record, output), "its tag is wrong");
    if (advance) {
        key_ = std::move(later);
        epoch_ = header.epoch;
    }
}

} // namespace mpisecure
