#include "protocol/shutdown.h"

#include <utility>

namespace mpisecure {

void Shutdown::on_tally(const Peer& peer, const frame::Tally& tally) {
    const std::uint64_t index = peer.id.rank - child(0);
    expect(!peer.foreign && index < kChildren && !tallies_.at(index), "a tally is out of turn");
    tallies_.at(index) = tally;
}

void Shutdown::on_verdict(const Peer& peer, const frame::Verdict& verdict) {
    expect(!peer.foreign && rank_ != 0 && peer.id.rank == parent() && reported_ && !verdict_,
           "a verdict is out of turn");
    verdict_ = verdict;
}

bool Shutdown::step(bool idle, const frame::Tally& own) {
    if (idle && !reported_ && !finished_)
        report(own);
    if (const auto verdict = std::exchange(verdict_, std::nullopt))
        pass_down(*verdict);
    return finished_;
}

void Shutdown::report(frame::Tally total) {
    for (unsigned index = 0; index < kChildren && child(index) < size_; ++index) {
        const auto& tally = tallies_.at(index);
        if (!tally)
            return;
        total.sent += tally->sent;
        total.opened += tally->opened;
    }
    tallies_ = {};
    reported_ = true;
    if (rank_ != 0)
        outbox_.post_notice(peers_.of_rank(parent()), total);
    else
        verdict_ = frame::Verdict{std::exchange(opened_before_, total.opened) == total.sent};
}

void Shutdown::pass_down(frame::Verdict verdict) {
    for (unsigned index = 0; index < kChildren && child(index) < size_; ++index)
        outbox_.post_notice(peers_.of_rank(static_cast<std::uint32_t>(child(index))), verdict);
    reported_ = false;
    finished_ = verdict.finished != 0;
}

} // namespace mpisecure
