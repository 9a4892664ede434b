#include "coll/arrivals.h"

namespace mpisecure {
namespace {

// Far longer than a small message takes.
constexpr std::chrono::microseconds kStall(200);
// Counted in stalls, and not in time, so that a program that computes during a non-blocking call
// does not seem to have waited.
constexpr unsigned kStallsWhenApart = 8;

} // namespace

Arrivals::Arrivals(Call& call)
    : call_(call), ranks_(call.map.ranks()),
      waited_last_time_(call.comm.calls_apart == CommView::kCallsApart) {
    for (Rank other = 0; other < call.map.ranks(); ++other) {
        if (other == call.rank || call.block_from(other).size == 0)
            continue;
        ranks_[other].awaited = true;
        ++awaited_;
        served_awaited_ += serves(other) ? 1U : 0U;
    }
    call.comm.calls_apart -= expects_skew() ? 1U : 0U;
    call.messaging.catch_up();
}

// A rank that is always the late one never waits, and learns of the skew only from notices.
void Arrivals::collect_notices() {
    while (Message* notice = call_.take(MessageKind::notice)) {
        hear(call_.rank_in(*notice));
        --notices_due_;
        if ((notice->envelope.marks & kApartMark) != 0)
            call_.comm.calls_apart = std::max(call_.comm.calls_apart, CommView::kCallsApart - 1);
        call_.receive(*notice, {}, transfers_);
    }
}

void Arrivals::note_block(Rank origin, bool notified) {
    if (!is_awaited(origin))
        call_.disagree(origin);
    ranks_[origin].awaited = false;
    --awaited_;
    served_awaited_ -= serves(origin) ? 1U : 0U;
    notices_due_ += notified ? 1 : 0;
    hear(origin);
}

void Arrivals::hear(Rank rank) {
    if (!has_come(rank))
        news_.push_back(rank);
    ranks_[rank].heard = true;
}

void Arrivals::notify(Rank other) {
    call_.send(other, {MessageKind::notice, call_.rank, waited_last_time_ ? kApartMark : Marks{0}},
               Region(), transfers_);
}

// Once the skew is known and a stall has been reported, only a message can bring more work.
bool Arrivals::has_stalled(bool worked) {
    if (worked || !std::exchange(stepped_, true)) {
        call_.wake_at = call_.messaging.now() + kStall;
        return false;
    }
    if (call_.wake_at == Time::max() || call_.messaging.now() < call_.wake_at)
        return false;
    if (awaited_ != 0 && ++stalls_ == kStallsWhenApart)
        call_.comm.calls_apart = CommView::kCallsApart;
    const bool counting = awaited_ != 0 && stalls_ < kStallsWhenApart;
    call_.wake_at = counting ? call_.messaging.now() + kStall : Time::max();
    return true;
}

std::vector<Rank> Arrivals::nearest_awaited() const {
    const Rank count = call_.map.ranks();
    std::vector<Rank> nearest;
    for (const Rank stride : {Rank{1}, count - 1}) {
        Rank other = (call_.rank + stride) % count;
        while (other != call_.rank && !is_awaited(other))
            other = (other + stride) % count;
        nearest.push_back(other);
    }
    return nearest;
}

} // namespace mpisecure
