// What the runtime does for the progress thread, and for the wait policy.
#include "audit/rank_audit.h"
#include "runtime/runtime.h"

#include <sys/resource.h>

namespace mpisecure {
namespace {

// For a sleep that not everything can end. With many more ranks than cores, it is longer.
constexpr std::chrono::microseconds kLongestBlindSleep(500);
constexpr std::size_t kSleepersPerCore = 4;

// The program may compute for hours, so this cannot wait for it. The launcher ends the other ranks.
[[noreturn]] void end_job(const char* cause) {
    mpisecure_upcall_note(cause);
    end_audit_with_error(cause);
    _exit(EXIT_FAILURE);
}

} // namespace

void Runtime::start_progress_thread() {
    if (!settings_.progress_thread || thread_.is_running())
        return;
    const ReservedStandardStreams not_for_its_wakeup;
    if (!thread_.start()) {
        if (settings_.verbose)
            mpisecure_upcall_note("cannot start the progress thread, so nothing overlaps");
    } else {
        engine_.note_progress_thread(!is_crowded());
    }
}

bool Runtime::work_while_away() noexcept {
    if (engine_.has_failed())
        return false;
    bool happened = false;
    engine_.set_caller(suspended_ ? Caller::thread_suspended : Caller::thread);
    try {
        happened = engine_.progress_while_away();
        background_calls_.step();
    } catch (const Unreachable& error) {
        if (engine_.card().world_size() > 1 && !suspended_) {
            wait_for_launcher();
            end_job(error.what());
        }
    } catch (const std::bad_alloc&) {
        end_job("out of memory in the progress thread, which was receiving while the program was "
                "outside MPI");
    } catch (...) {
        engine_.keep_failure(std::current_exception());
    }
    engine_.set_caller(Caller::program);
    link_events_ = engine_.link_events();
    if (audited_tally != nullptr)
        audit_bytes(*audited_tally, engine_.counters());
    return has_worked() || happened;
}

// A collective may have work at a set time, and not only when a message comes.
bool Runtime::watch_while_away(net::PollSet& events) noexcept try {
    return engine_.has_failed() || (engine_.watch(events) && background_calls_.empty());
} catch (const std::exception&) {
    return false;
}

// MPICH lets go of its lock between polls too, but too briefly for a sleeping thread to wake.
bool Runtime::yield() {
    const int depth = mpisecure_upcall_release_lock();
    std::this_thread::yield();
    mpisecure_upcall_retake_lock(depth);
    return std::exchange(others_poll_, false) && depth != 0;
}

bool Runtime::has_lost_core() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    const long switches = usage.ru_nivcsw + usage.ru_nvcsw;
    return std::exchange(context_switches_, switches) != switches;
}

// Another of the program's threads may finish what this one waits for, which wakes nobody.
void Runtime::sleep(std::chrono::nanoseconds most) {
    drop_cards_if_due();
    thread_.note_change();
    net::PollSet events = std::move(sleep_events_); // other threads may sleep meanwhile
    const bool is_woken = engine_.watch(events);
    const int depth = mpisecure_upcall_release_lock();
    if (!is_woken || depth != 0)
        most = std::min<std::chrono::nanoseconds>(
            most,
            kLongestBlindSleep * std::max<std::size_t>(1, ranks_per_core_ / kSleepersPerCore));
    events.wake_by(now() + most);
    events.wait();
    mpisecure_upcall_retake_lock(depth);
    sleep_events_ = std::move(events);
}

} // namespace mpisecure
