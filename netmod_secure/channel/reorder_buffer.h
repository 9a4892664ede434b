#pragma once

#include "channel/wire.h"

#include <map>

namespace mpisecure {

// Records that have overtaken others, still sealed. Only a link that may reorder needs one.
class ReorderBuffer {
  public:
    [[nodiscard]] bool empty() const { return records_.empty(); }

    // Throws Malformed unless the record may wait here while `next` is awaited.
    void check(const Record& record, std::uint64_t next) const {
        const std::uint64_t sequence = record.header.sequence;
        expect(sequence > next && !records_.contains(sequence), "its sequence number is a repeat");
        expect(sequence - next <= kMaxEarlyRecords &&
                   bytes_ + record.whole.size() <= kMaxEarlyBytes,
               "it lies beyond the window");
    }

    void add(const Record& record) {
        records_[record.header.sequence].assign(record.whole.begin(), record.whole.end());
        bytes_ += record.whole.size();
    }

    std::optional<std::vector<Byte>> take(std::uint64_t next) {
        if (records_.empty() || records_.begin()->first != next)
            return std::nullopt;
        bytes_ -= records_.begin()->second.size();
        return std::move(records_.extract(records_.begin()).mapped());
    }

  private:
    std::map<std::uint64_t, std::vector<Byte>> records_;
    std::size_t bytes_ = 0;
};

} // namespace mpisecure
