// InfiniBand and RoCE adapters, as rdma-core sees them.
#pragma once

#include <string>
#include <vector>

namespace mpisecure {

// One port of one adapter.
struct Adapter {
    std::string name;
    unsigned port = 0;
    std::string state;
    std::string link_layer;
    double gigabits_per_second = 0; // zero if unknown
    unsigned mtu = 0;
};

bool can_find_adapters();
std::vector<Adapter> find_adapters();

} // namespace mpisecure
