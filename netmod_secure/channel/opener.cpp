#include "channel/opener.h"

#include <utility>

namespace mpisecure {

void Opener::open(const Record& record, Bytes output) {
    expect(!std::exchange(ended_, true), "an earlier record ended the channel");
    expect(record.header.sequence == sequence_, "it is out of sequence");
    authenticate(record, output, true);
    ++sequence_;
    ended_ = false;
}

void Opener::hold(const Record& record, Bytes scratch) {
    expect(!std::exchange(ended_, true), "an earlier record ended the channel");
    const std::uint64_t sequence = record.header.sequence;
    expect(sequence > sequence_ && !held_.contains(sequence), "its sequence number is a repeat");
    expect(sequence - sequence_ <= kMaxEarlyRecords &&
               held_bytes_ + record.whole.size() <= kMaxEarlyBytes,
           "it lies beyond the window");
    authenticate(record, scratch, false);
    held_.emplace(sequence, std::vector<Byte>(record.whole.begin(), record.whole.end()));
    held_bytes_ += record.whole.size();
    ended_ = false;
}

std::optional<std::vector<Byte>> Opener::take_held() {
    if (held_.empty() || held_.begin()->first != sequence_)
        return std::nullopt;
    std::vector<Byte> record = std::move(held_.extract(held_.begin()).mapped());
    held_bytes_ -= record.size();
    return record;
}

void Opener::authenticate(const Record& record, Bytes output, bool advance) {
    const RecordHeader& header = record.header;
    expect(record.ciphertext.size() <= output.size(), "it is longer than what was announced");
    // A sender replaces its key at most once for each record.
    const auto steps = static_cast<std::uint16_t>(header.epoch - epoch_);
    expect(steps <= header.sequence - sequence_ + 1, "its key epoch is impossible");
    std::optional<TrafficKey> later;
    for (unsigned step = 0; step < steps; ++step)
        later = (later ? *later : key_).next();

    const AeadInput input{(later ? *later : key_).view(), nonce_of(header.sequence),
                          record.associated, record.ciphertext};
    expect(key_.provider().open(input, record.tag(), output.data()), "its tag is wrong");
    if (advance && later) {
        key_ = std::move(*later);
        epoch_ = header.epoch;
    }
}

} // namespace mpisecure
