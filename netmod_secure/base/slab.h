#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace mpisecure {

// Reusable objects at fixed addresses. Each has a small number, in its `id`
// member, that may go on the wire and be checked on its return.
template <class T>
class Slab {
  public:
    T& acquire() {
        if (free_.empty()) {
            free_.push_back(static_cast<std::uint32_t>(slots_.size()));
            slots_.emplace_back();
        }
        T& item = slots_[free_.back()].emplace();
        item.id = free_.back();
        free_.pop_back();
        return item;
    }

    void release(T& item) {
        free_.push_back(item.id);
        slots_[item.id].reset();
    }

    [[nodiscard]] T* find(std::uint32_t id) {
        return id < slots_.size() && slots_[id] ? &*slots_[id] : nullptr;
    }

    [[nodiscard]] std::size_t in_use() const { return slots_.size() - free_.size(); }

  private:
    std::deque<std::optional<T>> slots_;
    std::vector<std::uint32_t> free_;
};

} // namespace mpisecure
