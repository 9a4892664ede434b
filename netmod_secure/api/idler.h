#pragma once

#include <chrono>
#include <sched.h>

namespace mpisecure {

// Gives the processor away while there is nothing to do. A yield that takes long
// shows that another process wanted the core, and then yields come at once. On a
// core of its own, a rank yields only after far longer than a message takes.
class Idler {
  public:
    void after_poll(bool anything_happened) {
        if (anything_happened)
            idle_polls_ = 0;
        else if (++idle_polls_ >= (contention_ > 0 ? kPollsWhenShared : kPollsWhenAlone))
            yield();
    }

  private:
    static constexpr int kPollsWhenShared = 4;
    static constexpr int kPollsWhenAlone = 1000;
    // The scheduler may let a yield return at once although others are waiting.
    static constexpr int kQuickYieldsToForget = 64;
    static constexpr std::chrono::microseconds kQuickYield{3};

    void yield() {
        const auto start = std::chrono::steady_clock::now();
        sched_yield();
        if (std::chrono::steady_clock::now() - start > kQuickYield)
            contention_ = kQuickYieldsToForget;
        else if (contention_ > 0)
            --contention_;
        idle_polls_ = 0;
    }

    int idle_polls_ = 0;
    int contention_ = 0;
};

} // namespace mpisecure
