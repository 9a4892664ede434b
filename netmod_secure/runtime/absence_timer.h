#pragma once

#include "base/descriptor.h"
#include "base/non_copyable.h"

#include <atomic>
#include <chrono>
#include <sys/timerfd.h>

namespace mpisecure {

// Runs out soon after the program's last poll. Putting it off costs the program far less than a
// thread that keeps waking to look.
class AbsenceTimer : NonCopyable {
  public:
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::microseconds kLongest{500};

    // The program's side. If the system refuses a timer, it never runs.
    void open() {
        if (!timer_)
            timer_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    }
    [[gnu::noinline]] void put_off() {
        const Clock::time_point now = Clock::now();
        if (is_running(now + kLongest / 3))
            return;
        const itimerspec once{{}, {0, std::chrono::nanoseconds(kLongest).count()}};
        if (timerfd_settime(timer_.get(), 0, &once, nullptr) == 0)
            ends_at_.store(now + kLongest, std::memory_order_relaxed);
    }

    [[nodiscard]] bool is_running(Clock::time_point then) const {
        return then < ends_at_.load(std::memory_order_relaxed);
    }
    // It is readable from the end until the timer is put off again.
    [[nodiscard]] const Descriptor& descriptor() const { return timer_; }

  private:
    Descriptor timer_;
    std::atomic<Clock::time_point> ends_at_{};
};

} // namespace mpisecure
