// RMA whose order is not fixed: ranks compete for a counter, or poll for another's update.
#include "computing.h"
#include "sending.h"
#include "window.h"

#include <algorithm>

namespace model {
namespace {

// A window with one number, at first zero, on each rank.
class Counter {
  public:
    explicit Counter(Step& step) : window(step), value_(static_cast<long*>(window.open(16))) {
        *value_ = 0;
        CALL(MPI_Barrier, window.comm());
    }

    long load() const { return *static_cast<volatile long*>(value_); }
    MPI_Aint at(int target) const { return window.displacement(target, 0); }

    long fetch_and_op(long operand, int target, MPI_Op op) const {
        long old = 0;
        CALL(MPI_Fetch_and_op, &operand, &old, MPI_LONG, target, at(target), op, window);
        CALL(MPI_Win_flush, target, window);
        return old;
    }

    long compare_and_swap(long expected, long desired, int target) const {
        long old = 0;
        CALL(MPI_Compare_and_swap, &desired, &expected, &old, MPI_LONG, target, at(target), window);
        CALL(MPI_Win_flush_local, target, window);
        return old;
    }

    Window window;

  private:
    long* value_;
};

// Each of these adds one, and returns the value before.
long add_atomically(const Counter& counter, int target) {
    return counter.fetch_and_op(1, target, MPI_SUM);
}

long add_by_swapping(const Counter& counter, int target) {
    for (long guess = 0;;) {
        const long found = counter.compare_and_swap(guess, guess + 1, target);
        if (std::exchange(guess, found) == found)
            return found;
    }
}

long add_under_lock(const Counter& counter, int target) {
    long old = 0;
    CALL(MPI_Win_lock, MPI_LOCK_EXCLUSIVE, target, 0, counter.window);
    CALL(MPI_Get, &old, 1, MPI_LONG, target, counter.at(target), 1, MPI_LONG, counter.window);
    CALL(MPI_Win_flush, target, counter.window);
    const long next = old + 1;
    CALL(MPI_Put, &next, 1, MPI_LONG, target, counter.at(target), 1, MPI_LONG, counter.window);
    CALL(MPI_Win_unlock, target, counter.window);
    return old;
}

// No two increments may see the same value.
void counter_step(Step& step) {
    const Counter counter(step);
    const Communicator& comm = counter.window.comm();
    const int target = step.plan.below(comm.size()), turns = step.plan.between(1, 5);
    const auto add = step.plan.pick({add_atomically, add_by_swapping, add_under_lock});
    std::vector<long> seen(turns), all(seen.size() * comm.size());
    Computing computing(step, comm);
    computing.await_origins();
    if (add != add_under_lock)
        CALL(MPI_Win_lock_all, 0, counter.window);
    for (long& value : seen)
        value = add(counter, target);
    if (add != add_under_lock)
        CALL(MPI_Win_unlock_all, counter.window);
    computing.report_finished();
    CALL(MPI_Allgather, seen.data(), turns, MPI_LONG, all.data(), turns, MPI_LONG, comm);
    std::sort(all.begin(), all.end());
    for (int i = 0; i < length_of(all); i++)
        require_equal(all[i], i, "one of the counter's values, in order,");
}

enum class Poll { sync, relock, fetch, swap, request, flush };

long poll_once(const Counter& counter, Poll poll) {
    const Window& window = counter.window;
    const int self = window.comm().rank();
    long value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    switch (poll) {
    case Poll::sync:
        CALL(MPI_Win_sync, window);
        return counter.load();
    case Poll::relock:
        CALL(MPI_Win_unlock, self, window);
        CALL(MPI_Win_lock, MPI_LOCK_SHARED, self, 0, window);
        return counter.load();
    case Poll::fetch:
        return counter.fetch_and_op(0, self, MPI_NO_OP);
    case Poll::swap:
        return counter.compare_and_swap(-1, -1, self);
    case Poll::request:
        CALL(MPI_Rget_accumulate, nullptr, 0, MPI_LONG, &value, 1, MPI_LONG, self, counter.at(self),
             1, MPI_LONG, MPI_NO_OP, window, &request);
        CALL(MPI_Wait, &request, MPI_STATUS_IGNORE);
        return value;
    case Poll::flush:
        CALL(MPI_Win_flush_all, window);
        return counter.load();
    }
    return value;
}

// The update is sent only when the poller has made its last call of any other kind.
void poll_step(Step& step, Poll poll) {
    const Counter counter(step);
    const Communicator& comm = counter.window.comm();
    const auto [writer, poller] = comm.draw_pair(step.plan);
    const int target = comm.rank_of(poller);
    if (writer == poller || (comm.self() != writer && comm.self() != poller))
        return;
    CALL(MPI_Win_lock, MPI_LOCK_SHARED, target, 0, counter.window);
    if (comm.self() == writer) {
        await_signal(comm, poller);
        if (poll == Poll::swap)
            add_by_swapping(counter, target);
        else
            add_atomically(counter, target);
    } else {
        signal_to(comm, writer);
        long value = 0;
        while (value == 0)
            value = poll_once(counter, poll);
        require_equal(value, 1, "the polled value");
    }
    CALL(MPI_Win_unlock, target, counter.window);
}

} // namespace

void add_rma_race_kinds(Kinds& kinds) {
    kinds.push_back({"rma_counter", 4, counter_step});
    const char* names[] = {"poll_sync", "poll_relock",  "poll_fetch",
                           "poll_swap", "poll_request", "poll_flush"};
    for (int i = 0; i < 6; i++)
        kinds.push_back({names[i], 1, [i](Step& step) { poll_step(step, static_cast<Poll>(i)); }});
}

} // namespace model
