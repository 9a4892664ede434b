#include "link/rdma/link_watch.h"

namespace mpisecure::rdma {
namespace {

constexpr std::size_t kMostProbes = 8;

} // namespace

bool LinkWatch::look(Deadline now, const List<Sending>& links) {
    next_look_ = now + liveness::kBetweenProbes;
    port_->answer_probes();
    const bool is_new_round = now >= next_round_;
    // A pause of this process, however long, is one round.
    if (is_new_round)
        next_round_ = std::max(next_round_, now - liveness::kBetweenProbes) + round_;
    std::vector<Sending*> suspects;
    std::size_t probes = 0;
    links.for_each([&](Sending& sending) {
        if (judge(sending, is_new_round))
            suspects.push_back(&sending);
        probes += sending.probe ? 1U : 0U;
    });
    // Those that have most often proved to be merely away go last.
    std::ranges::stable_sort(suspects, {}, &Sending::excuses);
    for (Sending* sending : suspects)
        if (probes++ < kMostProbes)
            sending->probe = port_->probe(sending->link.probe_target().value());
    return is_new_round;
}

bool LinkWatch::judge(Sending& sending, bool is_new_round) {
    RdmaLink& link = sending.link;
    if (std::exchange(sending.has_moved_lately, false) || sending.window.empty() ||
        link.has_ended() || !link.probe_target()) {
        sending.watch.note_acknowledgement();
        sending.probe.reset();
        return false;
    }
    if (is_new_round) {
        sending.watch.note_round_without_one();
        if (sending.watch.overdue())
            link.test_connection();
    }
    // A process that drains a link is about to end, and its peer may well have done so first.
    const bool is_hurried = sending.is_draining && !sending.watch.overdue();
    if (!is_hurried && !(is_new_round && sending.watch.overdue()))
        return false;
    if (const std::unique_ptr<Probe> probe = std::move(sending.probe)) {
        const Liveness answer = probe->answer();
        if (answer == Liveness::away || is_hurried)
            ++sending.excuses;
        if (answer == Liveness::gone && (sending.is_draining || link.is_foreign()))
            link.fail("its process has ended", false);
        else if (const char* cause = sending.watch.judge(
                     answer, {link.is_foreign(), link.is_connected(), sending.is_answered}))
            link.fail(cause, true);
    }
    return !link.has_ended();
}

} // namespace mpisecure::rdma
