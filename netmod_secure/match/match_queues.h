// MPI's matching rules, in constant time at any depth. A message matches four
// patterns: its own key, and that key with the source, the tag or both as kAny.
#pragma once

#include "match/keyed_queues.h"

#include <array>
#include <functional>

namespace mpisecure {

constexpr std::size_t kPatternKinds = 4;

// Receives that wait for a message. Each is queued under its own pattern.
class PostedQueue {
  public:
    // Its node is free for other lists once it has left this queue.
    class Entry : public ListNode {
        friend PostedQueue;
        MatchKey pattern_;
        std::uint64_t order_ = 0;
    };

    void post(Entry& entry, const MatchKey& pattern);
    void remove(Entry& entry);

    // Removes the earliest receive that matches.
    Entry* take_match(const MatchKey& message);

  private:
    KeyedQueues queues_;
    std::array<std::size_t, kPatternKinds> count_of_kind_{};
    std::uint64_t posted_ = 0;
};

// Messages that wait for a receive. Each is queued under all four patterns.
class UnexpectedQueue {
  public:
    class Entry {
        friend UnexpectedQueue;
        struct Place : ListNode {
            Entry* entry = nullptr;
        };
        MatchKey key_;
        std::array<Place, kPatternKinds> places_;
    };

    void add(Entry& entry, const MatchKey& message);
    void remove(Entry& entry);

    // The earliest message that matches.
    [[nodiscard]] Entry* find(const MatchKey& pattern) const;
    [[nodiscard]] Entry* find_if(const MatchKey& pattern,
                                 const std::function<bool(const Entry&)>& wanted) const;

  private:
    KeyedQueues queues_;
};

} // namespace mpisecure
