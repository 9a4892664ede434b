#pragma once

#include "link/records.h"

#include <deque>

namespace mpisecure {

// Records from ranks whose cards are not yet known. A card may have to come from the process
// manager, which blocks, so they wait here until the link's poll has returned. That poll bounds
// their number.
class FirstRecords : NonCopyable {
  public:
    [[gnu::cold, gnu::noinline]] void keep(const IncomingRecord& record, std::uint32_t rank) {
        waiting_.emplace_back(record, rank);
    }

    [[nodiscard]] bool empty() const { return waiting_.empty(); }

    // Calls `take(rank, record)` for each, in the order of arrival.
    template <class Take>
    void hand_over(Take take) {
        for (; !waiting_.empty(); waiting_.pop_front())
            take(waiting_.front().rank, waiting_.front().record);
    }

  private:
    struct Waiting final : Lender, NonCopyable {
        Waiting(const IncomingRecord& arrived, std::uint32_t claimed_rank)
            : rank(claimed_rank), bytes(arrived.bytes.begin(), arrived.bytes.end()),
              attachment(arrived.attachment.empty() ? nullptr : arrived.lender->lend()),
              record(arrived) {
            record.bytes = bytes;
            record.lender = attachment ? this : nullptr;
        }
        virtual ~Waiting() = default;
        std::unique_ptr<Loan> lend() override { return std::move(attachment); }

        std::uint32_t rank;
        std::vector<Byte> bytes;
        std::unique_ptr<Loan> attachment;
        IncomingRecord record;
    };

    std::deque<Waiting> waiting_;
};

} // namespace mpisecure
