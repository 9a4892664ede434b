#include "protocol/eager_limits.h"

#include <utility>

namespace mpisecure {
namespace {

// Each refusal doubles the wait for the next ask, up to this many times.
constexpr std::uint8_t kMostDoublings = 9;

} // namespace

// Another world's process may leave at any time, and so is promised nothing.
void EagerLimits::note_miss(Peer& peer, std::size_t size) {
    if (peer.foreign)
        return;
    if (peer.asking.missed == 0)
        missing_.push_back(&peer);
    peer.asking.missed = static_cast<std::uint32_t>(std::min(peer.asking.missed + size, kMaxGrant));
}

std::optional<frame::Ask> EagerLimits::judge(Asking& asking, bool was_away) const {
    const std::uint32_t missed = std::exchange(asking.missed, 0);
    if (asking.unanswered || (fixed_ ? asking.granted : !was_away)) {
        asking.strikes = 0;
        return std::nullopt;
    }
    if (++asking.strikes < (fixed_ ? 1U : 2U) << asking.refusals)
        return std::nullopt;
    asking.strikes = 0;
    asking.unanswered = true;
    // Two of the largest, so that one may be sent while the other is being received.
    return frame::Ask{fixed_ ? static_cast<std::uint32_t>(2 * *fixed_) : missed};
}

void EagerLimits::on_grant(Peer& peer, const frame::Grant& grant) {
    Asking& asking = peer.asking;
    expect(grant.bytes <= kMaxGrant && asking.credit <= UINT32_MAX - grant.bytes,
           "it grants too much");
    asking.credit += grant.bytes;
    if (grant.answer == 0)
        return;
    expect(std::exchange(asking.unanswered, false), "it answers an ask that was not made");
    if (grant.bytes == 0) {
        asking.refusals = std::min<std::uint8_t>(asking.refusals + 1, kMostDoublings);
        ++counters_.limits_refused;
    } else {
        asking.refusals = 0;
        asking.granted = true;
        ++counters_.limits_raised;
    }
}

frame::Release EagerLimits::on_recall(Peer& peer) {
    peer.asking.credit = 0;
    peer.asking.granted = false;
    ++counters_.limits_recalled;
    return {};
}

} // namespace mpisecure
