#pragma once

#include "protocol/rma/control.h"
#include "protocol/rma/types.h"

#include <unistd.h>

namespace mpisecure::rma {

// Where things lie in the memory that a window's ranks on one host share: a line for the file's own
// use, a Control for each, Posts for each pair, and from the next page on, their parts.
class SegmentLayout {
  public:
    explicit SegmentLayout(std::span<const mpisecure_part> parts) : count_(parts.size()) {
        size_ = next_page(posts(count_, 0));
        for (const mpisecure_part& part : parts) {
            starts_.push_back(part.begins_page ? next_page(size_) : size_);
            size_ = std::min(starts_.back() + std::min(part.size, kTooLarge), kTooLarge);
        }
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    // These take indices of parts.
    [[nodiscard]] static std::size_t control(std::size_t index) {
        return kCacheLine + index * sizeof(Control);
    }
    [[nodiscard]] std::size_t posts(std::size_t origin, std::size_t target) const {
        return control(count_) + (origin * count_ + target) * sizeof(Posts);
    }
    [[nodiscard]] std::size_t start(std::size_t index) const { return starts_[index]; }

  private:
    // No system maps so much, and no sum overflows.
    static constexpr std::size_t kTooLarge = SIZE_MAX / 4;

    static std::size_t next_page(std::size_t offset) {
        const auto page = static_cast<std::size_t>(getpagesize());
        return (offset + page - 1) / page * page;
    }

    std::size_t count_;
    std::size_t size_;
    std::vector<std::size_t> starts_;
};

} // namespace mpisecure::rma
