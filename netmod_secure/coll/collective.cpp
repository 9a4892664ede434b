#include "coll/collective.h"

namespace mpisecure {
namespace {

// Long enough that the claims cost nothing beside the wait.
constexpr std::chrono::seconds kWaitBeforeClaim(1);
// Most calls end sooner, and need not look at the clock.
constexpr std::uint64_t kStepsBeforeClock = 32;

} // namespace

void Collective::claim_later(const SizeClaim& claim) {
    claim_ = claim;
}

bool Collective::step() {
    try {
        if (advance())
            return true;
    } catch (const Malformed& reason) {
        fail("a message of a collective call breaks the protocol: ", reason.what());
    }
    if (claim_ && ++steps_ > kStepsBeforeClock)
        claim_size(*claim_);
    return false;
}

void Collective::claim_size(const SizeClaim& claim) {
    const Time now = call_.messaging.now();
    if (claim_at_ && now < *claim_at_)
        return;
    if (!std::exchange(claim_at_, now + kWaitBeforeClaim))
        return;
    for (const Rank suspect : suspects()) {
        if (suspect == call_.rank || std::ranges::count(claimed_to_, suspect) != 0)
            continue;
        claimed_to_.push_back(suspect);
        call_.messaging.send_claim(call_.map.world_ranks()[suspect], claim);
    }
}

} // namespace mpisecure
