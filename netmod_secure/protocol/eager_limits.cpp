#include "protocol/eager_limits.h"

#include <utility>

namespace mpisecure {
namespace {

// Each refusal doubles the wait for the next request, up to this many times.
constexpr std::uint8_t kMostDoublings = 9;

} // namespace

// Another world's process may leave at any time, and so is promised nothing.
void EagerLimits::note_miss(Peer& peer, std::size_t size) {
    if (peer.foreign)
        return;
    if (peer.limit_request.missed == 0)
        missing_.push_back(&peer);
    peer.limit_request.missed =
        static_cast<std::uint32_t>(std::min(peer.limit_request.missed + size, kMaxGrant));
}

std::optional<frame::LimitRequest> EagerLimits::judge(EagerLimitRequest& limit_request,
                                                      bool was_away) const {
    const std::uint32_t missed = std::exchange(limit_request.missed, 0);
    if (limit_request.unanswered || (fixed_ ? limit_request.granted : !was_away)) {
        limit_request.late_sends = 0;
        return std::nullopt;
    }
    if (++limit_request.late_sends < (fixed_ ? 1U : 2U) << limit_request.refusals)
        return std::nullopt;
    limit_request.late_sends = 0;
    limit_request.unanswered = true;
    // Two of the largest, so that one may be sent while the other is being received.
    return frame::LimitRequest{fixed_ ? static_cast<std::uint32_t>(2 * *fixed_) : missed};
}

void EagerLimits::on_grant(Peer& peer, const frame::Grant& grant) {
    EagerLimitRequest& limit_request = peer.limit_request;
    expect(grant.bytes <= kMaxGrant && limit_request.credit <= UINT32_MAX - grant.bytes,
           "it grants too much");
    limit_request.credit += grant.bytes;
    if (grant.answer == 0)
        return;
    expect(std::exchange(limit_request.unanswered, false),
           "it answers a limit request that was not made");
    if (grant.bytes == 0) {
        limit_request.refusals = std::min<std::uint8_t>(limit_request.refusals + 1, kMostDoublings);
        ++counters_.limits_refused;
    } else {
        limit_request.refusals = 0;
        limit_request.granted = true;
        ++counters_.limits_raised;
    }
}

frame::Release EagerLimits::on_recall(Peer& peer) {
    peer.limit_request.credit = 0;
    peer.limit_request.granted = false;
    ++counters_.limits_recalled;
    return {};
}

} // namespace mpisecure
