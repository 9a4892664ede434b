#pragma once

#include <algorithm>
#include <cstdint>

namespace mpisecure {

// A quantity that rises and falls, and the highest that it has been.
struct Level {
    void raise(std::uint64_t by) { peak = std::max(peak, now += by); }
    void lower(std::uint64_t by) { now -= by; }
    Level& operator+=(const Level& other) {
        now += other.now;
        peak += other.peak;
        return *this;
    }

    std::uint64_t now = 0;
    std::uint64_t peak = 0;
};

} // namespace mpisecure
