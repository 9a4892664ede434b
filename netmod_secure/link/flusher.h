#pragma once

#include "base/non_copyable.h"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace mpisecure {

// Sends a transport's backlog while the program is outside MPI, so that a committed record never
// waits for the next MPI call. While the transport is being polled, it leaves the work to that.
// Its thread starts with the first backlog.
class Flusher : NonCopyable {
  public:
    enum class Result : std::uint8_t { finished, progressed, stalled };

    // `flush` is called with the mutex held, and must not throw.
    Flusher(std::mutex& mutex, std::function<Result()> flush)
        : mutex_(mutex), flush_(std::move(flush)) {}
    ~Flusher();

    // At each poll. It needs no lock.
    void note_poll() { polled_.store(true, std::memory_order_relaxed); }
    // With the mutex held: there is a backlog, or with false no longer.
    void set_backlog(bool any) {
        backlog_ = any;
        if (any && asleep_) [[unlikely]]
            wake();
    }

  private:
    void wake();
    void run();

    std::mutex& mutex_;
    std::function<Result()> flush_;
    std::condition_variable change_;
    std::atomic<bool> polled_ = false;
    bool backlog_ = false;
    bool asleep_ = true;
    bool stopping_ = false;
    std::thread thread_;
};

} // namespace mpisecure
