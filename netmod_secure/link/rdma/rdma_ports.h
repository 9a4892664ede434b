// A host's active RDMA ports, and which of them a pair of ranks uses.
#pragma once

#include <cstdint>
#include <filesystem>
#include <sched.h>
#include <string>
#include <vector>

namespace mpisecure {

struct RdmaPort {
    // As UCX_NET_DEVICES takes it, such as "mlx5_0:1".
    std::string name;
    bool infiniband = false; // or else Ethernet
    std::uint16_t gigabits_per_second = 0;
    // From the nearest NUMA node that this process may run on, in the kernel's unit.
    unsigned distance = 0;
};

// By name. It asks the kernel, and opens no device.
std::vector<RdmaPort> active_rdma_ports();
std::vector<RdmaPort> active_rdma_ports(const std::filesystem::path& sysfs, const cpu_set_t& cpus);

// Indices of the ports, the best for this rank first. The fastest lead, and of those the nearest.
// The ranks of a host take turns over ports that are equally good.
std::vector<std::size_t> order_of_preference(const std::vector<RdmaPort>& ports,
                                             std::size_t rank_on_host);

struct Route {
    std::size_t own;
    std::size_t theirs;
    bool operator==(const Route&) const = default;
};

// The pairs of ports that may reach each other, the best first. Sites often cable each host's first
// adapter to one fabric and its second to another, and nothing that an adapter reports tells two
// fabrics apart. So a port is paired with the peer's of the same name, or else of the same place.
std::vector<Route> routes_between(const std::vector<RdmaPort>& ours, std::size_t rank_on_host,
                                  const std::vector<RdmaPort>& theirs);

} // namespace mpisecure
