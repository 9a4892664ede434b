#pragma once

#include "match/keyed_queues.h"

namespace mpisecure {

// A few entries in order of arrival, with their keys side by side. While a queue is short,
// reading through them is quicker than hashing, and touches no entry but the one found.
template <class Entry>
class FastTier {
  public:
    explicit FastTier(std::size_t capacity) : slots_(capacity) {}

    // False if it is full.
    bool add(const MatchKey& key, Entry& entry) {
        if (size_ == slots_.size())
            return false;
        slots_[size_++] = {key, &entry};
        return true;
    }

    // The earliest that `wanted(key, entry)` accepts.
    template <class Wanted>
    [[nodiscard]] Entry* find(Wanted wanted) const {
        for (std::size_t at = 0; at < size_; ++at)
            if (wanted(slots_[at].key, *slots_[at].entry))
                return slots_[at].entry;
        return nullptr;
    }

    // It must be here.
    void remove(const Entry& entry) {
        std::size_t at = 0;
        while (slots_[at].entry != &entry)
            ++at;
        for (--size_; at < size_; ++at)
            slots_[at] = slots_[at + 1];
    }

  private:
    struct Slot {
        MatchKey key;
        Entry* entry = nullptr;
    };

    std::vector<Slot> slots_;
    std::size_t size_ = 0;
};

} // namespace mpisecure
