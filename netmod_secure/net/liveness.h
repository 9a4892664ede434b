// Every timing that decides whether a peer is still there. Most follow from the setting TIMEOUT:
// an outage that is shorter is survived, and a dead link is reported within 2.5 times as long.
//
// One rule holds for ranks, proxies and mpiexec: a pause never ends a job, and a stuck job always
// ends. So only a peer's kernel is ever timed, and only while this process itself is running.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace mpisecure::liveness {

using std::chrono::milliseconds;
using std::chrono::seconds;

// While connecting: the head start of each of a peer's addresses over the next, and the pauses
// between the attempts on one address, which double.
constexpr milliseconds kHeadStart(150);
constexpr milliseconds kFirstPause(5);
constexpr milliseconds kLongestPause(1000);

// A fresh socket sends its SYN at once, while an old one would back off for minutes.
constexpr seconds time_to_establish(seconds timeout) {
    return std::clamp(timeout / 4, seconds(1), seconds(3));
}

// A handshake message travels in one packet, so even an outage does not split it for this long.
constexpr milliseconds time_for_message(milliseconds timeout) {
    return std::min(timeout / 4, milliseconds(2000));
}

constexpr seconds kTimeForCard(3);

// A proxy gives up a little early, so that the job has failed by the end of the timeout.
constexpr milliseconds time_to_reach_mpiexec(milliseconds timeout) {
    return timeout - std::max(milliseconds(500), timeout / 16);
}

// However long the timeout is, a firewall must not take the connection for an abandoned one.
constexpr seconds keepalive_period(seconds timeout) {
    return std::clamp(timeout / 16, seconds(1), seconds(30));
}

// Between two looks at a TCP connection. Looking less often only delays the answer.
constexpr milliseconds check_interval(milliseconds timeout) {
    return timeout / 32;
}
// About a sixth of the timeout.
constexpr unsigned kQuietChecksBeforePadding = 5;

// TCP doubles its pauses, so after an outage of T the next retransmission can come at 2 T.
// The kernel's timers may be an eighth late, and the link may have been idle before.
constexpr milliseconds longest_silence(milliseconds timeout) {
    return timeout * 23 / 10;
}
// If this many window probes fit into one outage, the next comes within the longest silence.
constexpr int kProbesOfAStall = 4;

// Over RDMA: the longest that an ack waits for data to ride on.
constexpr std::chrono::microseconds kAckDelay(250);
// Before a sender first asks what has arrived, and before it asks again. A crowd of senders must
// thin out, yet the last of them must not idle for long beside the time that it has already waited.
constexpr milliseconds kFirstRequest(1);
constexpr std::chrono::nanoseconds pause_before_request(std::chrono::nanoseconds silence) {
    return std::clamp<std::chrono::nanoseconds>(silence / 8, 2 * kFirstRequest, seconds(1));
}
// For which a connection may deliver nothing, once its peer is known to be looking.
constexpr milliseconds kTimeForSegments(10);
// The rounds of AckWatch in each timeout, and how often probes are answered.
constexpr int kAckRounds = 8;
constexpr milliseconds kBetweenProbes(250);

// For which a rank that has lost a peer leaves the report to the launcher.
constexpr milliseconds time_for_launcher(milliseconds timeout) {
    return std::min(milliseconds(1000), timeout / 16);
}

// A time limit that a pause of this process, or of its whole machine, does not use up. It is asked
// often, and a longer gap between two questions counts as a second.
class Patience {
  public:
    using Clock = std::chrono::steady_clock;

    explicit Patience(Clock::duration limit, Clock::time_point now = Clock::now())
        : limit_(limit), asked_at_(now) {}

    bool has_run_out(Clock::time_point now = Clock::now()) {
        // For a long limit, the questions are further apart too.
        const Clock::duration longest_gap = std::max<Clock::duration>(seconds(1), limit_ / 16);
        used_ += std::min(now - std::exchange(asked_at_, now), longest_gap);
        return used_ > limit_;
    }
    void renew(Clock::time_point now = Clock::now()) { *this = Patience(limit_, now); }

  private:
    Clock::duration limit_;
    Clock::duration used_{};
    Clock::time_point asked_at_;
};

} // namespace mpisecure::liveness
