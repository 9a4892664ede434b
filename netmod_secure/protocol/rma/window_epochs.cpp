// A window's synchronisation calls. Each waits only for what came before it, because other threads
// and the peer's own gets may keep the queues full for ever.
#include "protocol/rma/window.h"

namespace mpisecure::rma {
namespace {

// A poll costs more than an operation on mapped memory. But a program may loop on such calls while
// it waits for something that needs one.
constexpr unsigned kCallsPerPoll = 32;

} // namespace

void Window::require(bool condition, const char* complaint) {
    if (!condition) [[unlikely]]
        throw OutOfEpoch(complaint);
}

bool Window::skip_poll() {
    return ++calls_ < kCallsPerPoll && engine_.has_progress_thread();
}

void Window::poll_now_and_then() {
    if (!skip_poll()) {
        calls_ = 0;
        group_.wait_a_round();
    }
}

void Window::enter(Target& target) {
    target.is_in_epoch = true;
    if (!std::exchange(target.is_listed, true))
        listed_.push_back(&target);
}

// The targets of this epoch that the rank stands for. Other threads may add to them meanwhile.
template <class Visit>
void Window::for_each(std::uint32_t rank, Visit visit) {
    if (rank == kAllRanks) {
        for (std::size_t index = 0; index < listed_.size(); ++index) // NOLINT(*-loop-convert)
            visit(*listed_[index]);
    } else if (state_.targets[rank]) {
        visit(*state_.targets[rank]);
    }
}

void Window::send(Target& target, std::initializer_list<Sync::Step> steps) {
    engine_.as_origin([&](Origin& origin) {
        for (const Sync::Step step : steps)
            origin.send_sync(target, step);
        origin.send_gathered(target);
    });
}

// Until a frame would follow every operation. A streamed get goes on reading after its frame, so
// whatever lets the target's memory change must wait for that too.
void Window::wait_until_issued(Target& target, bool and_read) {
    wait_until([&, last = target.last_number] {
        return (target.unsent.empty() || target.unsent.front().outstanding.number > last) &&
               (!and_read || target.streamed_gets == 0) &&
               (!target.awaits_lock || target.flushes == target.flushes_answered);
    });
}

// A result shows that its piece has been done, and that the lock was granted.
void Window::begin_flush(Target& target) {
    if (target.is_mapped())
        return;
    wait_until_issued(target, false);
    if (target.has_unconfirmed_writes || (target.awaits_lock && target.fetch_cost == 0))
        send(target, {Sync::flush});
    else if (target.fetch_cost != 0)
        send(target, {});
}

void Window::wait_for_answers(Target& target) {
    wait_until([&target, flushes = target.flushes, fetches = target.plain_fetches,
                last = target.last_number] {
        return target.flushes_answered >= flushes && target.plain_fetches_answered >= fetches &&
               (target.outstanding.empty() || target.outstanding.front().number > last);
    });
}

// Without a progress thread, whatever is left would wait for this rank's next call.
void Window::wait_until_sent(Target& target) {
    if (target.peer == nullptr)
        return;
    const SendSide& side = target.peer->send;
    wait_until([&side, count = side.one_sided_queued()] { return side.has_sent_one_sided(count); });
}

// The frame follows the operations, so they need no answer. But a dynamic window may refuse them.
void Window::end_access(Target& target, Sync::Step step) {
    wait_until_issued(target, true);
    if (state_.is_dynamic && target.has_unconfirmed_writes)
        send(target, {Sync::flush, step});
    else
        send(target, {step});
}

// The end of a call that has completed operations: the epoch's too, if another is to follow.
void Window::conclude(std::uint32_t rank, std::optional<Epoch> next) {
    const Target* refuser = nullptr;
    if (state_.is_dynamic)
        for_each(rank, [&](Target& target) {
            refuser = std::exchange(target.has_refused, false) ? &target : refuser;
        });
    if (next) {
        for (Target* target : listed_)
            target->is_in_epoch = target->is_listed = false;
        listed_.clear();
        epoch_ = *next;
    }
    if (refuser != nullptr) [[unlikely]]
        throw OutOfRange(concat("rank ", refuser->rank,
                                " has refused an access to memory that it has not attached"));
}

void Window::fence(bool opens_epoch) {
    require(epoch_ <= Epoch::fence && !origins_, "a fence comes inside another kind of epoch");
    const auto size = static_cast<std::uint32_t>(state_.targets.size());
    if (all_are_mapped_) {
        std::atomic<std::uint64_t>& arrivals = state_.targets[0]->memory.control->fences;
        ++arrivals;
        fences_ += size;
        wait_until([&] { return arrivals >= fences_; });
        poll_now_and_then();
    } else if (size == 2) {
        // With a third rank, its next operations could overtake those of the second.
        Target& other = target(1 - state_.rank);
        end_access(other, Sync::fence);
        ++fences_;
        wait_until([&] { return state_.memory.control->fences >= fences_; });
        wait_for_answers(other);
        wait_until_sent(other);
    } else {
        for_each(kAllRanks, [this](Target& target) { begin_flush(target); });
        for_each(kAllRanks, [this](Target& target) { wait_for_answers(target); });
        group_.barrier();
    }
    conclude(kAllRanks, opens_epoch ? Epoch::after_fence : Epoch::none);
}

void Window::post(Ranks origins, bool is_checked) {
    require(!origins_ && epoch_ != Epoch::fence, "the window is exposed already");
    origins_.emplace(origins.begin(), origins.end());
    completes_ += origins.size();
    if (!is_checked)
        return;
    for (const std::uint32_t rank : origins) {
        Target& origin = target(rank);
        if (origin.is_mapped())
            ++*origin.our_posts;
        else
            send(origin, {Sync::post});
    }
    for (const std::uint32_t rank : origins)
        wait_until_sent(target(rank));
}

void Window::start(Ranks targets, bool is_checked) {
    require(is_between_epochs(), "another access epoch is open");
    epoch_ = Epoch::start;
    for (const std::uint32_t rank : targets) {
        Target& found = target(rank);
        if (is_checked) {
            wait_until([&] { return *found.its_posts != 0; });
            --*found.its_posts;
        }
        enter(found);
    }
}

void Window::complete() {
    require(epoch_ == Epoch::start, "MPI_Win_start has begun no epoch");
    for_each(kAllRanks, [this](Target& target) {
        if (target.is_mapped())
            ++target.memory.control->completes;
        else
            end_access(target, Sync::complete);
    });
    for_each(kAllRanks, [this](Target& target) {
        wait_for_answers(target);
        wait_until_sent(target);
    });
    conclude(kAllRanks, Epoch::none);
}

bool Window::test(bool waits) {
    require(origins_.has_value(), "MPI_Win_post has begun no epoch");
    auto has_ended = [this] { return state_.memory.control->completes >= completes_; };
    if (waits)
        wait_until(has_ended);
    else if (!has_ended())
        group_.wait_a_round();
    if (!has_ended())
        return false;
    const std::vector<std::uint32_t> origins = std::exchange(origins_, std::nullopt).value();
    for (const std::uint32_t rank : origins)
        wait_until_sent(target(rank)); // the results of its gets
    return true;
}

// The program may load and store under a mapped target's lock, so that is taken at once. Any other
// request leaves with the first operation.
void Window::acquire(Target& target, Sync::Step step) {
    target.holds_lock = true;
    if (!target.is_mapped())
        return engine_.as_origin([&](Origin& origin) { origin.send_sync(target, step); });
    WindowLock& lock = target.memory.control->lock;
    if (lock.try_acquire_at_once(step == Sync::lock_exclusive))
        return;
    const WindowLock::Request request = lock.ask(step == Sync::lock_exclusive);
    wait_until([&] { return lock.try_acquire(request); });
}

// So that a thread gets its locks in the order in which it asked, as programs that avoid deadlock
// expect, and holds one before it touches anything else that the lock may guard.
[[gnu::noinline]] void Window::await_latest_lock(const Target* except) {
    auto& latest = engine_.windows().latest_locks;
    const auto own = std::ranges::find(latest, std::this_thread::get_id(), &LatestLock::thread);
    if (own == latest.end() || own->target == except)
        return;
    Target& target = *own->target;
    latest.erase(own);
    if (target.awaits_lock)
        begin_flush(target);
    wait_until([&] { return !target.awaits_lock; });
}

void Window::lock(std::uint32_t rank, mpisecure_lock kind) {
    if (!engine_.windows().latest_locks.empty())
        await_latest_lock(nullptr);
    if (rank == kAllRanks) {
        require(is_between_epochs(), "another access epoch is open");
        epoch_ = Epoch::lock_all;
        locks_all_unchecked_ = kind == MPISECURE_UNCHECKED;
        if (!locks_all_unchecked_)
            for (const std::uint32_t mapped : mapped_)
                target_in_epoch(mapped);
        return;
    }
    Target& found = target(rank);
    require((is_between_epochs() || epoch_ == Epoch::lock) && !found.is_in_epoch,
            "that rank is locked already, or another kind of epoch is open");
    epoch_ = Epoch::lock;
    ++locks_;
    enter(found);
    if (kind == MPISECURE_UNCHECKED)
        return;
    acquire(found, kind == MPISECURE_EXCLUSIVE ? Sync::lock_exclusive : Sync::lock_shared);
    if (!found.is_mapped())
        engine_.windows().latest_locks.push_back({std::this_thread::get_id(), &found});
}

void Window::release(Target& target) {
    if (!std::exchange(target.holds_lock, false)) {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        return begin_flush(target);
    }
    if (target.is_mapped())
        return target.memory.control->lock.release();
    std::erase_if(engine_.windows().latest_locks,
                  [&](const LatestLock& latest) { return latest.target == &target; });
    wait_until_issued(target, true);
    if (target.has_unconfirmed_writes || target.awaits_lock)
        send(target, {Sync::unlock, Sync::flush});
    else
        send(target, {Sync::unlock});
}

void Window::unlock(std::uint32_t rank) {
    require(rank == kAllRanks ? epoch_ == Epoch::lock_all
                              : epoch_ == Epoch::lock && in_epoch(rank) != nullptr,
            "the window is not locked in that way");
    for_each(rank, [this](Target& target) { release(target); });
    for_each(rank, [this](Target& target) {
        wait_for_answers(target);
        wait_until_sent(target);
    });
    state_.waiters.empty() ? poll_now_and_then() : group_.wait_a_round();
    if (rank != kAllRanks)
        state_.targets[rank]->is_in_epoch = false;
    conclude(rank, rank == kAllRanks || --locks_ == 0 ? std::optional(Epoch::none) : std::nullopt);
}

bool Window::try_flush_mapped(std::uint32_t rank, bool is_local) {
    const Target* target = rank != kAllRanks ? in_epoch(rank) : nullptr;
    if (epoch_ < Epoch::lock ||
        (rank == kAllRanks ? !all_are_mapped_ : target == nullptr || !target->is_mapped()) ||
        !skip_poll())
        return false;
    if (!is_local)
        std::atomic_thread_fence(std::memory_order_seq_cst);
    return true;
}

void Window::flush(std::uint32_t rank, bool is_local) {
    require(epoch_ == Epoch::lock_all ||
                (epoch_ == Epoch::lock && (rank == kAllRanks || in_epoch(rank) != nullptr)),
            "a flush needs a lock on its target");
    if (rank != kAllRanks && !is_local && in_epoch(rank) == nullptr)
        target_in_epoch(rank); // so that the lock is held when this returns
    for_each(rank, [&](Target& target) {
        if (!is_local)
            begin_flush(target);
        else if (target.fetch_cost != 0)
            send(target, {});
    });
    bool has_waited = false;
    for_each(rank, [&](Target& target) {
        has_waited = has_waited || target.operations + target.fetch_cost != 0 ||
                     target.flushes != target.flushes_answered;
        wait_for_answers(target);
    });
    if (!is_local)
        std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!has_waited)
        poll_now_and_then();
    conclude(rank, std::nullopt);
}

bool Window::try_sync() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    return epoch_ >= Epoch::lock && skip_poll();
}

void Window::sync() {
    require(epoch_ >= Epoch::lock, "MPI_Win_sync needs a lock");
    poll_now_and_then();
    std::atomic_thread_fence(std::memory_order_seq_cst);
}

} // namespace mpisecure::rma
