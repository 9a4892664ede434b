// What the engine keeps of a window, so that it can work on it with no call into MPICH.
#pragma once

#include "protocol/rma/window_memory.h"

#include <list>
#include <unordered_map>

namespace mpisecure::rma {

struct Operation;
struct WindowState;

// An operation that has yet to end. Those for one target may end in any order.
struct Outstanding : ListNode {
    std::uint64_t number = 0; // from 1
};

// A rank of a window, as this process knows it as an origin. Its node is for the list of those
// whose operations have yet to be sent.
struct Target : ListNode {
    Target(WindowState& its_window, std::uint32_t its_rank) : window(its_window), rank(its_rank) {}

    // Whether this process reaches its memory without it.
    [[nodiscard]] bool is_mapped() const { return memory.control != nullptr; }

    WindowState& window;
    const std::uint32_t rank;

    // The Window's.
    WindowMemory memory;
    mpisecure_extent extent{};
    bool is_in_epoch = false;
    bool is_listed = false;
    bool holds_lock = false;
    Posts* its_posts = nullptr;
    Posts* our_posts = nullptr; // if it is mapped

    // The Origin's.
    Peer* peer = nullptr;
    List<Operation> unsent;
    List<Outstanding> outstanding; // oldest first
    std::size_t operations = 0;    // how many those are
    std::uint64_t last_number = 0;
    // Running counts of the fetches that have no Operation. Their results come in order.
    std::uint64_t plain_fetches = 0;
    std::uint64_t plain_fetches_answered = 0;
    std::size_t fetch_cost = 0;    // of the pieces whose results have yet to come
    std::size_t streamed_gets = 0; // among those
    std::size_t behind_lock = 0;
    std::uint64_t flushes = 0;
    std::uint64_t flushes_answered = 0;
    bool awaits_lock = false;
    bool has_unconfirmed_writes = false;
    bool has_unconfirmed_frames = false;
    bool has_refused = false;
};

// An origin on another host, or with no mapping, that waits for this rank's lock.
struct Waiter {
    Peer* peer;
    WindowLock::Request request;
    std::vector<Byte> frames; // that it has sent since
};

// Any such origin that has asked for it.
struct Locker {
    Waiter* waiter = nullptr;
    bool has_asked = false; // since its last unlock
    std::uint32_t tickets_at_unlock = 0;
};

// The target whose lock a thread has asked for last, while that may not have been granted.
struct LatestLock {
    std::thread::id thread;
    Target* target;
};

struct WindowState : NonCopyable {
    std::uint16_t id = 0;
    std::uint32_t rank = 0;
    bool is_dynamic = false;
    WindowMemory memory;
    Bounds bounds;
    std::list<Waiter> waiters; // in the order of their turns
    std::unordered_map<const Peer*, Locker> lockers;
    // By rank. A target is null until the program uses it.
    std::vector<std::unique_ptr<Target>> targets;
    std::vector<Posts> posts; // unless a segment has them
};

class WindowTable : NonCopyable {
  public:
    // One that an earlier session has not freed may have had that id.
    void add(WindowState& window) {
        windows_[window.id] = latest_ = &window;
        std::erase_if(latest_locks,
                      [&](const LatestLock& lock) { return lock.target->window.id == window.id; });
    }
    [[nodiscard]] std::size_t size() const { return windows_.size(); }
    void remove(const WindowState& window) {
        windows_.erase(window.id);
        latest_ = nullptr;
    }

    // Throws Malformed.
    WindowState& of(std::uint16_t id) {
        if (latest_ == nullptr || latest_->id != id) {
            const auto found = windows_.find(id);
            expect(found != windows_.end(), "it names an unknown window");
            latest_ = found->second;
        }
        return *latest_;
    }

    // The program's.
    std::vector<LatestLock> latest_locks;

  private:
    std::unordered_map<std::uint16_t, WindowState*> windows_;
    WindowState* latest_ = nullptr;
};

} // namespace mpisecure::rma
