#include "match/search_log.h"

#include <algorithm>
#include <bit>

namespace mpisecure {
namespace {

std::uint64_t bin_of(std::uint64_t value) {
    if (value <= 256)
        return value;
    const std::uint64_t step = std::uint64_t{1} << (std::bit_width(value) - 5);
    return (value + step - 1) / step * step;
}

} // namespace

void SearchLog::removed(std::uint64_t order) {
    waiting_.erase(std::ranges::lower_bound(waiting_, order));
}

void SearchLog::found(std::uint64_t order) {
    count(static_cast<std::uint64_t>(std::ranges::upper_bound(waiting_, order) - waiting_.begin()));
}

void SearchLog::missed() {
    count(waiting_.size());
}

void SearchLog::count(std::uint64_t depth) {
    ++lengths_[bin_of(waiting_.size())];
    ++depths_[bin_of(depth)];
}

} // namespace mpisecure
