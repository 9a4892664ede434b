#pragma once

#include <chrono>

namespace mpisecure {

// Gives the processor away while there is nothing to do. A yield that takes long
// shows that another process or thread wanted the core, and then yields come at once.
// On a core of its own, a rank yields only after far longer than a message takes.
//
// A rank that yields in a loop still gets its full share of the core from a fair scheduler. So
// one that has waited long on a shared core sleeps instead. The scheduler also lets a yield
// return at once while a busy rank is over its share, so on a host with more ranks than
// cores, the length of a yield is not trusted.
class WaitPolicy {
  public:
    explicit WaitPolicy(std::size_t ranks_on_host);

    void after_poll(bool anything_happened) {
        if (anything_happened)
            idle_polls_ = slow_yields_ = 0;
        else if (++idle_polls_ >= (contention_ > 0 ? kPollsWhenShared : kPollsWhenAlone))
            rest();
    }

  private:
    using Clock = std::chrono::steady_clock;

    static constexpr int kPollsWhenShared = 4;
    static constexpr int kPollsWhenAlone = 1000;

    void rest();

    bool crowded_;
    int slow_yields_before_sleep_;
    int idle_polls_ = 0;
    int contention_ = 0;
    int slow_yields_ = 0; // since anything happened
    Clock::time_point waiting_since_;
    Clock::time_point rested_at_;
};

} // namespace mpisecure
