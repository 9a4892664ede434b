#pragma once

#include "base/list.h"

#include <cstdint>
#include <vector>

namespace mpisecure {

constexpr std::int32_t kAny = -1;

// What a message is matched on. In a receive, the source and the tag may be kAny.
struct MatchKey {
    std::uint32_t context = 0;
    std::int32_t source = 0;
    std::int32_t tag = 0;
    bool operator==(const MatchKey&) const = default;
};

// A first-in, first-out queue for each key, found by hashing. A queue is a ring of
// the caller's nodes, so only the table itself is allocated.
class KeyedQueues {
  public:
    [[nodiscard]] ListNode* front(const MatchKey& key) const {
        return slots_[position_of(key)].front;
    }
    [[nodiscard]] bool empty() const { return keys_ == 0; }
    void push_back(const MatchKey& key, ListNode& node);
    void remove(const MatchKey& key, ListNode& node);

  private:
    struct Slot {
        MatchKey key;
        ListNode* front = nullptr;
    };

    [[nodiscard]] std::size_t home_of(const MatchKey& key) const;
    [[nodiscard]] std::size_t position_of(const MatchKey& key) const;
    void vacate(std::size_t position);
    void grow();

    std::vector<Slot> slots_ = std::vector<Slot>(64); // linear probing, at most half full
    std::size_t keys_ = 0;
};

} // namespace mpisecure
