#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace mpisecure {

struct MatchingOptions {
    std::vector<std::string> paths; // profiles, or folders of them
    double fast_ns = 1;
    double slow_ns = 10;
    bool json = false;
};

// Turns profiles into the trade-off between a fast tier's capacity and matching time.
void print_matching(std::ostream& out, const MatchingOptions& options);

} // namespace mpisecure
