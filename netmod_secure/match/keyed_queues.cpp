#include "match/keyed_queues.h"

#include <bit>
#include <utility>

namespace mpisecure {

std::size_t KeyedQueues::home_of(const MatchKey& key) const {
    constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
    std::uint64_t hash =
        (std::uint64_t{key.context} << 32 | static_cast<std::uint32_t>(key.source));
    hash *= kGolden;
    hash = (hash ^ hash >> 32) + static_cast<std::uint32_t>(key.tag);
    return hash * kGolden >> (64 - std::countr_zero(slots_.size()));
}

std::size_t KeyedQueues::position_of(const MatchKey& key) const {
    std::size_t position = home_of(key);
    while (slots_[position].front != nullptr && slots_[position].key != key)
        position = (position + 1) & (slots_.size() - 1);
    return position;
}

void KeyedQueues::push_back(const MatchKey& key, ListNode& node) {
    Slot& slot = slots_[position_of(key)];
    if (slot.front != nullptr) {
        node.move_before(*slot.front);
        return;
    }
    slot = {key, &node};
    if (++keys_ * 2 > slots_.size())
        grow();
}

void KeyedQueues::remove(const MatchKey& key, ListNode& node) {
    const std::size_t position = position_of(key);
    if (!node.linked())
        vacate(position);
    else if (slots_[position].front == &node)
        slots_[position].front = node.next();
    node.unlink();
}

// Moves later keys back over the gap, so that no search stops short of them.
void KeyedQueues::vacate(std::size_t position) {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t next = (position + 1) & mask; slots_[next].front != nullptr;
         next = (next + 1) & mask) {
        if (((next - home_of(slots_[next].key)) & mask) >= ((next - position) & mask)) {
            slots_[position] = slots_[next];
            position = next;
        }
    }
    slots_[position].front = nullptr;
    --keys_;
}

void KeyedQueues::grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2)))
        if (slot.front != nullptr)
            slots_[position_of(slot.key)] = slot;
}

} // namespace mpisecure
