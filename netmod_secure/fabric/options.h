#pragma once

#include <chrono>

namespace mpisecure {

// What is sealed: everything, or all but the traffic inside one node.
enum class Scope : bool { all, network };

struct FabricOptions {
    std::size_t job_size = 1;
    std::chrono::seconds timeout{60}; // for which a link may be dead
    Scope scope = Scope::all;
};

} // namespace mpisecure
