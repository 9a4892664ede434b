#include "link/rdma/rdma_ports.h"

#include "base/error.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <map>
#include <numeric>

namespace mpisecure {
namespace {

namespace fs = std::filesystem;

template <class Value>
Value first_word_of(const fs::path& file, Value otherwise) {
    Value value{};
    return std::ifstream(file) >> value ? value : otherwise;
}

// The N of each entry that is named as "nodeN" or "cpuN" is, in order.
std::vector<unsigned> numbered_entries(const fs::path& folder, std::string_view stem) {
    std::vector<unsigned> numbers;
    std::error_code none;
    for (const auto& entry : fs::directory_iterator(folder, none)) {
        const std::string name = entry.path().filename();
        if (name.starts_with(stem) && name.size() > stem.size() &&
            name.find_first_not_of("0123456789", stem.size()) == std::string::npos)
            numbers.push_back(static_cast<unsigned>(std::stoul(name.substr(stem.size()))));
    }
    std::ranges::sort(numbers);
    return numbers;
}

// For each NUMA node, from the nearest that has one of the CPUs.
std::map<int, unsigned> node_distances(const fs::path& folder, const cpu_set_t& cpus) {
    std::map<int, unsigned> distances;
    const std::vector<unsigned> nodes = numbered_entries(folder, "node");
    for (const unsigned from : nodes) {
        const fs::path node = folder / concat("node", from);
        if (std::ranges::none_of(numbered_entries(node, "cpu"),
                                 [&cpus](unsigned cpu) { return CPU_ISSET(cpu, &cpus); }))
            continue;
        std::ifstream row(node / "distance");
        for (const unsigned to : nodes) {
            unsigned& least = distances.try_emplace(static_cast<int>(to), UINT_MAX).first->second;
            if (unsigned distance = 0; row >> distance)
                least = std::min(least, distance);
        }
    }
    return distances;
}

auto speed_of(const RdmaPort& port) {
    return std::pair(port.gigabits_per_second, port.infiniband);
}

// Among the host's ports of its kind.
std::ptrdiff_t position_of(const std::vector<RdmaPort>& ports, std::size_t index) {
    return std::count_if(
        ports.begin(), ports.begin() + static_cast<std::ptrdiff_t>(index),
        [&](const RdmaPort& port) { return speed_of(port) == speed_of(ports[index]); });
}

} // namespace

std::vector<RdmaPort> active_rdma_ports() {
    cpu_set_t cpus{};
    sched_getaffinity(0, sizeof cpus, &cpus); // without it, all ports are equally near
    return active_rdma_ports("/sys", cpus);
}

std::vector<RdmaPort> active_rdma_ports(const fs::path& sysfs, const cpu_set_t& cpus) {
    constexpr int kActive = 4;
    std::vector<RdmaPort> ports;
    std::map<int, unsigned> distances;
    std::error_code none;
    for (const auto& device : fs::directory_iterator(sysfs / "class/infiniband", none)) {
        if (distances.empty())
            distances = node_distances(sysfs / "devices/system/node", cpus);
        const int node = first_word_of(device.path() / "device/numa_node", -1);
        for (const auto& port : fs::directory_iterator(device.path() / "ports", none))
            if (first_word_of(port.path() / "state", 0) == kActive)
                ports.push_back(
                    {concat(device.path().filename(), ":", port.path().filename()),
                     first_word_of<std::string>(port.path() / "link_layer", "") == "InfiniBand",
                     first_word_of<std::uint16_t>(port.path() / "rate", 0),
                     distances.contains(node) ? distances[node] : UINT_MAX});
    }
    std::ranges::sort(ports, {}, &RdmaPort::name);
    return ports;
}

std::vector<std::size_t> order_of_preference(const std::vector<RdmaPort>& ports,
                                             std::size_t rank_on_host) {
    std::vector<std::size_t> order(ports.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&ports](std::size_t one, std::size_t other) {
        return std::pair(speed_of(ports[other]), ports[one].distance) <
               std::pair(speed_of(ports[one]), ports[other].distance);
    });
    std::size_t fastest = 0;
    std::size_t nearest = 0;
    for (const RdmaPort& port : ports) {
        if (speed_of(port) == speed_of(ports[order[0]])) {
            ++fastest;
            nearest += port.distance == ports[order[0]].distance ? 1U : 0U;
        }
    }
    if (nearest < 2)
        return order;
    // A node's ranks may be consecutive, or alternate with other nodes'. This spreads both.
    const std::size_t nodes = fastest / nearest;
    const std::size_t turn = (rank_on_host / nodes + rank_on_host % nodes) % nearest;
    std::rotate(order.begin(), order.begin() + static_cast<std::ptrdiff_t>(turn),
                order.begin() + static_cast<std::ptrdiff_t>(nearest));
    return order;
}

std::vector<Route> routes_between(const std::vector<RdmaPort>& ours, std::size_t rank_on_host,
                                  const std::vector<RdmaPort>& theirs) {
    std::vector<Route> routes;
    for (const std::size_t own : order_of_preference(ours, rank_on_host))
        for (std::size_t other = 0; other < theirs.size(); ++other)
            if (ours[own].infiniband == theirs[other].infiniband)
                routes.push_back({own, other});
    std::ranges::stable_sort(routes, std::greater(), [&](const Route& route) {
        const RdmaPort& own = ours[route.own];
        const RdmaPort& other = theirs[route.theirs];
        return std::tuple(std::min(speed_of(own), speed_of(other)), own.name == other.name,
                          position_of(ours, route.own) == position_of(theirs, route.theirs));
    });
    return routes;
}

} // namespace mpisecure
