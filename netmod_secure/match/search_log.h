// For a profile: how long a queue was at each search, and how many entries a walk from its
// front would have examined. It keeps nothing of any message.
#pragma once

#include <cstdint>
#include <deque>
#include <map>

namespace mpisecure {

// Counts by value. Above 256, values are rounded up to five significant bits.
using Histogram = std::map<std::uint64_t, std::uint64_t>;

class SearchLog {
  public:
    // Entries are known by their numbers, which rise.
    void added(std::uint64_t order) { waiting_.push_back(order); }
    void removed(std::uint64_t order);

    // Before the entry is removed.
    void found(std::uint64_t order);
    void missed();

    [[nodiscard]] const Histogram& lengths() const { return lengths_; }
    [[nodiscard]] const Histogram& depths() const { return depths_; }

  private:
    void count(std::uint64_t depth);

    std::deque<std::uint64_t> waiting_;
    Histogram lengths_;
    Histogram depths_;
};

} // namespace mpisecure
