#include "protocol/ending/termination_detector.h"

#include <utility>

namespace mpisecure {

void TerminationDetector::on_record_counts(const Peer& peer,
                                           const frame::RecordCounts& record_counts) {
    const std::uint64_t index = peer.id.rank - child(0);
    expect(!peer.foreign && index < kChildren && !children_counts_.at(index),
           "record counts are out of turn");
    children_counts_.at(index) = record_counts;
}

void TerminationDetector::on_wave_result(const Peer& peer, const frame::WaveResult& wave_result) {
    expect(!peer.foreign && rank_ != 0 && peer.id.rank == parent() && reported_ && !wave_result_,
           "a wave result is out of turn");
    wave_result_ = wave_result;
}

bool TerminationDetector::step(bool idle, const frame::RecordCounts& own) {
    if (idle && !reported_ && !finished_)
        report(own);
    if (const auto wave_result = std::exchange(wave_result_, std::nullopt))
        pass_down(*wave_result);
    return finished_;
}

void TerminationDetector::report(frame::RecordCounts total) {
    for (unsigned index = 0; index < kChildren && child(index) < size_; ++index) {
        const auto& record_counts = children_counts_.at(index);
        if (!record_counts)
            return;
        total.sent += record_counts->sent;
        total.opened += record_counts->opened;
    }
    children_counts_ = {};
    reported_ = true;
    if (rank_ != 0)
        sender_.send_notice(peers_.of_rank(parent()), total);
    else
        wave_result_ = frame::WaveResult{std::exchange(opened_before_, total.opened) == total.sent};
}

void TerminationDetector::pass_down(frame::WaveResult wave_result) {
    for (unsigned index = 0; index < kChildren && child(index) < size_; ++index)
        sender_.send_notice(peers_.of_rank(static_cast<std::uint32_t>(child(index))), wave_result);
    reported_ = false;
    finished_ = wave_result.finished != 0;
}

} // namespace mpisecure
