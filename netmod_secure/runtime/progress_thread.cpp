#include "runtime/progress_thread.h"

#include "base/threads.h"

#include <algorithm>
#include <sys/eventfd.h>
#include <sys/syscall.h>

namespace mpisecure {
namespace {

using namespace std::chrono_literals;

constexpr auto kDoze = 8ms;
// Setting a timer for each burst would cost more than the burst saves, so the thread ticks.
constexpr auto kBriskDoze = 800us;
constexpr auto kStaysBrisk = 4 * kBriskDoze;
constexpr auto kShortSlice = 100us;
// A program that polls less often than this counts as away.
constexpr auto kBetweenPolls = 125us;
// An absence that is shorter does not pay for waking the thread.
constexpr auto kLeastAbsence = 20us;
// Within a transfer, the next record comes sooner than the thread could sleep and wake.
constexpr auto kLinger = 50us;
// For what wakes nobody, such as room in a peer's queue. The pauses double.
constexpr auto kShortestPause = 50us;
constexpr auto kLongestPause = 16ms;
// A ring can be lost, as when a new neighbour is in another network namespace.
constexpr auto kLongestWatch = 250ms;

} // namespace

bool ProgressThread::start() try {
    if (is_running())
        return true;
    wakeup_ = Descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!wakeup_)
        return false;
    thread_ = start_thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "secure-progress");
    return true;
} catch (const std::system_error&) {
    return false;
}

void ProgressThread::stop() {
    if (!is_running())
        return;
    stopping_ = true;
    eventfd_write(wakeup_.get(), 1);
    thread_.join();
}

[[gnu::noinline]] void ProgressThread::wake(State state) {
    state_.store(state, std::memory_order_relaxed);
    if (is_running())
        eventfd_write(wakeup_.get(), 1);
}

void ProgressThread::count_windows(int change) {
    const ReservedStandardStreams not_for_the_timer;
    absence_.open();
    const int before = windows_.fetch_add(change, std::memory_order_release);
    if (before == 0 || before + change == 0)
        wake(State::dozing);
}

void ProgressThread::note_return() {
    if (!may_find_core_)
        return note_change();
    if (++returns_ != return_before_absence_)
        note_change();
    else if (!take_over_.exchange(true))
        wake(State::dozing);
    returned_at_ = Clock::now();
}

[[gnu::noinline]] void ProgressThread::judge_absence() {
    return_before_absence_ = Clock::now() - returned_at_ >= kLeastAbsence ? returns_ : 0;
    has_kept_up_ = is_running() && !work_.has_transfers();
    returns_ = 0;
    take_over_.store(false, std::memory_order_relaxed);
}

// As a batch thread it takes an idle core at once, but does not push the program off a busy one.
// For a window it must. Since Linux 6.12, a thread that asks for a short time slice may.
void ProgressThread::choose_scheduling() {
    // As sched_setattr(2) has it. The C library may not.
    struct {
        std::uint32_t size, policy;
        std::uint64_t flags;
        std::int32_t nice;
        std::uint32_t priority;
        std::uint64_t runtime, deadline, period;
    } attributes{};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        (attributes.policy != SCHED_OTHER && attributes.policy != SCHED_BATCH))
        return;
    attributes.policy = serves_windows_ ? SCHED_OTHER : SCHED_BATCH;
    attributes.runtime = serves_windows_ ? std::chrono::nanoseconds(kShortSlice).count() : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void ProgressThread::run() {
    choose_scheduling();
    net::PollSet events;
    for (bool may_serve = false; !stopping_;) {
        if (serves_windows_ != (windows_.load(std::memory_order_acquire) != 0)) {
            serves_windows_ = !serves_windows_;
            choose_scheduling();
        }
        if (!may_serve || !serve(events))
            doze(events);
        events.add(wakeup_, POLLIN);
        events.wait();
        eventfd_t count = 0;
        const bool program_has_called =
            events.ready(wakeup_) && eventfd_read(wakeup_.get(), &count) == 0;
        const bool is_away = program_is_away(events.now()) ||
                             (serves_windows_ && events.ready(absence_.descriptor()));
        if (program_has_called)
            doze_without_timer_ = {};
        may_serve = take_over_.exchange(false) || (is_away && !program_has_called);
    }
}

bool ProgressThread::program_is_away(Clock::time_point now) {
    const std::uint64_t polls = polls_.load(std::memory_order_relaxed);
    return std::cmp_less_equal(polls - std::exchange(polls_seen_, polls),
                               (now - std::exchange(looked_at_, now)) / kBetweenPolls);
}

// False if the program has the engine, or wants it back.
bool ProgressThread::serve(net::PollSet& events) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    if (!lock)
        return false;
    for (auto worked_at = Clock::now();;) {
        if (work_.work_while_away()) {
            worked_at = Clock::now();
            pause_ = {};
        } else if (!work_.has_transfers() || pause_ != 0s || Clock::now() - worked_at > kLinger) {
            break;
        }
        if (lock_.is_wanted() || stopping_)
            return false;
    }
    doze_without_timer_ = {};
    state_.store(State::watching, std::memory_order_relaxed);
    pause_ = std::clamp<Clock::duration>(2 * pause_, kShortestPause, kLongestPause);
    events.wake_by(Clock::now() + (work_.watch_while_away(events) ? kLongestWatch : pause_));
    return true;
}

// If note_unsent() comes between the two steps here, its message waits for one long doze.
void ProgressThread::doze(net::PollSet& events) {
    const Clock::time_point now = Clock::now();
    if (has_unsent_.exchange(false, std::memory_order_relaxed))
        brisk_until_ = now + kStaysBrisk;
    const bool brisk = now < brisk_until_;
    state_.store(brisk ? State::brisk : State::dozing, std::memory_order_relaxed);
    if (serves_windows_ && absence_.is_running(now)) {
        events.add(absence_.descriptor(), POLLIN);
        doze_without_timer_ = {};
    } else if (serves_windows_) {
        // The program is in a call that does not poll, and may leave at any moment.
        doze_without_timer_ =
            std::clamp<Clock::duration>(2 * doze_without_timer_, AbsenceTimer::kLongest / 2, kDoze);
        events.wake_by(now + doze_without_timer_);
    }
    events.wake_by(brisk ? now + kBriskDoze : now + kDoze);
    pause_ = {};
}

} // namespace mpisecure
