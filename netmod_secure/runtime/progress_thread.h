#pragma once

#include "net/poll_set.h"
#include "runtime/absence_timer.h"
#include "runtime/engine_lock.h"

#include <thread>

namespace mpisecure {

// Works the engine while the program is away from MPI.
//
// Waking a thread costs more than a small message, so a program that polls seldom tells it
// anything. Between rounds of work, the thread is in one of three states:
//
// - Dozing, while the program polls. It looks every few milliseconds whether the polls have
//   stopped. With a window to serve, AbsenceTimer also wakes it.
// - Brisk, while a completed send is still in this process, or is the first on an idle RDMA link.
//   It then looks more often.
// - Watching, while the program is away and nothing is left to do. It sleeps on the links'
//   descriptors. Nothing announces room in a peer's queue, so for that it polls.
//
// A program usually computes after the same call each time. If that call leaves transfers under
// way, it wakes the thread at once, unless the host has more ranks than cores.
class ProgressThread : NonCopyable {
  public:
    // The thread calls these with the lock held.
    class Work {
      public:
        // One round. True if anything happened.
        virtual bool work_while_away() noexcept = 0;
        // Whether more is likely to happen within microseconds.
        [[nodiscard]] virtual bool has_transfers() const = 0;
        // As Transport's.
        virtual bool watch_while_away(net::PollSet& events) noexcept = 0;

      protected:
        ~Work() = default;
    };

    // Unless it may find a spare core, the program never wakes it to take over.
    ProgressThread(EngineLock& lock, Work& work, bool may_find_core)
        : lock_(lock), work_(work), may_find_core_(may_find_core) {}
    ~ProgressThread() { stop(); }

    // False if the system refuses a thread.
    bool start();
    void stop();
    [[nodiscard]] bool is_running() const { return thread_.joinable(); }

    // The program calls the rest, with the lock held.
    void note_poll() {
        polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        if (returns_ != 0) [[unlikely]]
            judge_absence();
    }
    // What the thread sleeps on may no longer be what it should.
    void note_change() {
        if (state_.load(std::memory_order_relaxed) == State::watching) [[unlikely]]
            wake(State::dozing);
    }
    // A send has completed, but has not left. It must within a few milliseconds.
    void note_unsent() {
        has_unsent_.store(true, std::memory_order_relaxed);
        if (state_.load(std::memory_order_relaxed) != State::brisk) [[unlikely]]
            wake(State::brisk);
    }
    // Other ranks may wait for this one at any moment while it has windows that they do not map.
    void count_windows(int change);
    // After a poll.
    void note_presence(bool has_worked) {
        if (windows_.load(std::memory_order_relaxed) != 0 &&
            (has_worked || polls_.load(std::memory_order_relaxed) % kIdlePollsPerLook == 0))
            absence_.put_off();
    }
    // An MPI call returns, and leaves transfers under way.
    void note_return();
    // Whether it would take over at the next such return, and last time had a core to finish on.
    [[nodiscard]] bool will_take_over() const {
        return has_kept_up_ && returns_ + 1 == return_before_absence_;
    }

  private:
    using Clock = net::PollSet::Clock;
    static constexpr unsigned kIdlePollsPerLook = 16;

    enum class State : std::uint8_t { dozing, brisk, watching };

    void wake(State state);
    void judge_absence();
    void run();
    void choose_scheduling();
    bool program_is_away(Clock::time_point now);
    bool serve(net::PollSet& events);
    void doze(net::PollSet& events);

    EngineLock& lock_;
    Work& work_;
    bool may_find_core_;
    Descriptor wakeup_;
    AbsenceTimer absence_; // while there are windows
    std::atomic<State> state_ = State::dozing;
    std::atomic<std::uint64_t> polls_ = 0;
    std::atomic<int> windows_ = 0;
    std::atomic<bool> has_unsent_ = false;
    std::atomic<bool> take_over_ = false;
    std::atomic<bool> stopping_ = false;

    // The program's. It computes after the same one of its calls each time, such as the last of
    // a halo's sends. Those calls are counted from the latest poll.
    unsigned returns_ = 0;
    unsigned return_before_absence_ = 0;
    Clock::time_point returned_at_;
    bool has_kept_up_ = false;

    // The thread's.
    std::uint64_t polls_seen_ = 0;
    Clock::time_point looked_at_;
    Clock::time_point brisk_until_;
    Clock::duration pause_{};
    Clock::duration doze_without_timer_{};
    bool serves_windows_ = false;

    std::thread thread_;
};

} // namespace mpisecure
