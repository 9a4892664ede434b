// Ranks that give a collective call different sizes may choose different algorithms, and then none
// gets the messages that would show it. So a rank that has waited long in one of ours tells its
// partners what size it gave, and each compares that with its own call of the same number.
#pragma once

#include "base/non_copyable.h"
#include "protocol/frames.h"

#include <map>
#include <span>
#include <vector>

namespace mpisecure {

using frame::SizeClaim;

[[noreturn]] void refuse_sizes(std::uint32_t rank, std::uint64_t block, std::uint32_t other_rank);

// The collective calls with one block size, on all communicators that have had one context id
// and one list of members. Every member counts the same calls, and a claim can still be checked
// when the communicator has been freed.
class CallHistory {
  public:
    CallHistory(std::uint64_t communicator, std::uint32_t own_rank)
        : communicator_(communicator), rank_(own_rank) {}

    // Gives this rank's claim. `ours` is whether one of our algorithms serves the call.
    SizeClaim count_call(std::size_t block, bool ours);
    void check(const SizeClaim& claim);

  private:
    static constexpr std::size_t kMostKept = 8;

    std::uint64_t communicator_;
    std::uint32_t rank_;
    std::uint64_t calls_ = 0;
    std::vector<SizeClaim> served_; // the latest calls that our algorithms served
    std::vector<SizeClaim> early_;  // for calls that this rank has yet to make
};

// Both of its parts fail, and name the two ranks, when they find different sizes.
class SizeCheck : NonCopyable {
  public:
    explicit SizeCheck(std::uint32_t own_rank) : rank_(own_rank) {}

    // Null once it holds too many, and then that communicator is not checked.
    CallHistory* history_of(std::uint16_t context, std::span<const std::uint32_t> world_ranks);
    void on_claim(const SizeClaim& claim);

  private:
    CallHistory* history_of(std::uint64_t communicator);

    std::uint32_t rank_;
    std::map<std::uint64_t, CallHistory> histories_;
};

} // namespace mpisecure
