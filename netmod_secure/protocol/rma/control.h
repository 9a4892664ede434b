// What synchronises the origins of one rank's part of a window. If that is mapped, this lies in
// shared memory too, and so the same for origins on this host and on others. It begins as zeros.
#pragma once

#include "base/bytes.h"

#include <atomic>
#include <thread>

namespace mpisecure::rma {

// The lock of MPI_Win_lock. Requests take turns.
class WindowLock {
  public:
    struct Request {
        bool exclusive;
        bool takes_turn;
        std::uint32_t ticket;
    };

    Request ask(bool exclusive) {
        return {exclusive, true, next_ticket_.fetch_add(1, std::memory_order_relaxed)};
    }
    // MPI_Win_lock_all's request comes only with its first operation. It must not wait behind a
    // later one for an exclusive lock, which waits for the other holders of the first. But it does
    // wait for the tickets below `earlier`, so that none starves.
    Request ask_late(std::uint32_t earlier) {
        const std::uint32_t turn = turn_.load(std::memory_order_relaxed);
        return earlier != turn && earlier - turn <= tickets() - turn ? ask(false)
                                                                     : Request{false, false, 0};
    }
    [[nodiscard]] std::uint32_t tickets() const {
        return next_ticket_.load(std::memory_order_relaxed);
    }

    bool try_acquire(const Request& request) {
        if (request.takes_turn && turn_.load(std::memory_order_acquire) != request.ticket)
            return false;
        std::int32_t holders = holders_.load(std::memory_order_relaxed);
        do {
            if (request.exclusive ? holders != 0 : holders == kExclusive)
                return false;
        } while (!holders_.compare_exchange_weak(
            holders, request.exclusive ? kExclusive : holders + 1, std::memory_order_acquire));
        if (request.takes_turn)
            turn_.store(request.ticket + 1, std::memory_order_release);
        return true;
    }

    // Without a ticket, unless another request waits.
    bool try_acquire_at_once(bool exclusive) {
        return turn_.load(std::memory_order_relaxed) == tickets() &&
               try_acquire({exclusive, false, 0});
    }

    void release() {
        if (holders_.load(std::memory_order_relaxed) == kExclusive)
            holders_.store(0, std::memory_order_release);
        else
            holders_.fetch_sub(1, std::memory_order_release);
    }

  private:
    static constexpr std::int32_t kExclusive = -1;

    std::atomic<std::uint32_t> next_ticket_;
    std::atomic<std::uint32_t> turn_;
    std::atomic<std::int32_t> holders_;
};

// Held for one piece of an atomic operation. A processor's atomic instruction on the element would
// not be atomic together with a long accumulate, nor serve every type.
class AtomicsLock {
  public:
    void lock() {
        while (taken_.exchange(true, std::memory_order_acquire))
            for (unsigned looks = 1; taken_.load(std::memory_order_relaxed); ++looks)
                if (looks % kLooksPerYield == 0)
                    std::this_thread::yield();
    }
    void unlock() { taken_.store(false, std::memory_order_release); }

  private:
    static constexpr unsigned kLooksPerYield = 1024;

    std::atomic<bool> taken_;
};

struct Control {
    alignas(kCacheLine) WindowLock lock;
    alignas(kCacheLine) AtomicsLock atomics;
    // Running totals: origins that have called MPI_Win_complete, and arrivals at a fence.
    alignas(kCacheLine) std::atomic<std::uint64_t> completes;
    std::atomic<std::uint64_t> fences;
};

// A target's calls of MPI_Win_post that an origin's MPI_Win_start has yet to use.
using Posts = std::atomic<std::uint8_t>;

} // namespace mpisecure::rma
