#include "coll/size_check.h"

#include "base/text.h"

#include <utility>

namespace mpisecure {
namespace {

constexpr std::size_t kMostHistories = 16384;

} // namespace

void refuse_sizes(std::uint32_t rank, std::uint64_t block, std::uint32_t other_rank) {
    fail("ranks ", rank, " and ", other_rank, " gave a collective call different sizes",
         block != 0 ? concat("; rank ", rank, "'s blocks have ", block, " bytes") : "");
}

SizeClaim CallHistory::count_call(std::size_t block, bool ours) {
    const SizeClaim own{communicator_, calls_++, block, rank_};
    if (ours) {
        if (served_.size() == kMostKept)
            served_.erase(served_.begin());
        served_.push_back(own);
    }
    if (!early_.empty()) [[unlikely]]
        for (const SizeClaim& claim : std::exchange(early_, {}))
            check(claim);
    return own;
}

void CallHistory::check(const SizeClaim& claim) {
    if (claim.number >= calls_) {
        // One for each call is enough: ranks that differ from each other find that out themselves.
        if (early_.size() < kMostKept &&
            std::ranges::count(early_, claim.number, &SizeClaim::number) == 0)
            early_.push_back(claim);
        return;
    }
    const bool forgotten = served_.size() == kMostKept && claim.number < served_.front().number;
    const auto own = std::ranges::find(served_, claim.number, &SizeClaim::number);
    if (!forgotten && (own == served_.end() || own->block != claim.block))
        refuse_sizes(claim.rank, claim.block, rank_);
}

CallHistory* SizeCheck::history_of(std::uint16_t context,
                                   std::span<const std::uint32_t> world_ranks) {
    const std::string_view members =
        text_of(bytes_at(world_ranks.data(), world_ranks.size_bytes()));
    return history_of(std::hash<std::string_view>()(members) ^ context);
}

CallHistory* SizeCheck::history_of(std::uint64_t communicator) {
    if (histories_.size() == kMostHistories && !histories_.contains(communicator))
        return nullptr;
    return &histories_.try_emplace(communicator, communicator, rank_).first->second;
}

void SizeCheck::on_claim(const SizeClaim& claim) {
    if (CallHistory* history = history_of(claim.communicator))
        history->check(claim);
}

} // namespace mpisecure
