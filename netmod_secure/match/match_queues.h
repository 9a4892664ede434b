// MPI's matching rules, in constant time on average, at any depth. Most entries match in their
// order of arrival, so they wait in a plain list. One that a search has passed over goes into a
// small fast tier if that has room, and else into hashed overflow; its number keeps the order
// across the two. A message matches four patterns: its own key, and that key with the source, the
// tag or both as kAny.
#pragma once

#include "match/fast_tier.h"
#include "match/search_log.h"

#include <array>
#include <functional>

namespace mpisecure {

constexpr std::size_t kPatternKinds = 4;

struct MatchOptions {
    std::size_t fast_capacity = 0;
    SearchLog* log = nullptr;
};

enum class Tier : std::uint8_t { unsearched, fast, overflow };

// What both queues keep in an entry.
struct Queued {
    MatchKey key;
    Tier tier = Tier::unsearched;
    std::uint64_t order = 0;
};

// Receives that wait for a message. In overflow, each is queued under its own pattern.
class PostedQueue {
  public:
    // Its node is free for other lists once it has left this queue.
    class Entry : public ListNode {
        friend PostedQueue;
        Queued queued_;
    };

    explicit PostedQueue(MatchOptions options) : fast_(options.fast_capacity), log_(options.log) {}

    void post(Entry& entry, const MatchKey& pattern);
    void remove(Entry& entry);

    // Removes the earliest receive that matches.
    Entry* take_match(const MatchKey& message);

  private:
    void pass_over(Entry& entry);
    [[nodiscard]] Entry* find_passed_over(MatchKey message) const;
    void remove_passed_over(Entry& entry);

    List<Entry> unsearched_;
    std::size_t passed_over_ = 0;
    FastTier<Entry> fast_;
    SearchLog* log_;
    KeyedQueues overflow_;
    std::array<std::size_t, kPatternKinds> overflow_of_kind_{};
    std::uint64_t posted_ = 0;
    std::uint64_t overflowing_from_ = 0; // no entry in overflow has a lower number
};

// Messages that wait for a receive. In overflow, each is queued under all four patterns.
class UnexpectedQueue {
  public:
    class Entry {
        friend UnexpectedQueue;
        struct Place : ListNode {
            Entry* entry = nullptr;
        };
        Queued queued_;
        std::array<Place, kPatternKinds> places_;
    };

    explicit UnexpectedQueue(MatchOptions options)
        : fast_(options.fast_capacity), log_(options.log) {}

    void add(Entry& entry, const MatchKey& message);
    void remove(Entry& entry);

    // The earliest message that matches.
    Entry* find(const MatchKey& pattern);
    // The same, and removes it.
    Entry* take_match(const MatchKey& pattern);

  private:
    void pass_over(Entry& entry);
    [[nodiscard]] Entry* find_passed_over(MatchKey pattern) const;
    void remove_passed_over(Entry& entry);

    List<Entry::Place> unsearched_;
    std::size_t passed_over_ = 0;
    FastTier<Entry> fast_;
    SearchLog* log_;
    KeyedQueues overflow_;
    std::uint64_t added_ = 0;
};

} // namespace mpisecure
