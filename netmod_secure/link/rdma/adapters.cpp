#include "link/rdma/adapters.h"

#include "base/bytes.h"
#include "config.h"

#include <fstream>
#include <memory>

#ifdef HAVE_IBVERBS
#include <infiniband/verbs.h>
#endif

namespace mpisecure {

#ifdef HAVE_IBVERBS
namespace {

const char* state_name(ibv_port_state state) {
    switch (state) {
    case IBV_PORT_ACTIVE:
    case IBV_PORT_ACTIVE_DEFER:
        return "active";
    case IBV_PORT_INIT:
    case IBV_PORT_ARMED:
        return "waiting for a subnet manager";
    default:
        return "down";
    }
}

// The kernel's figure, which also knows the speeds that are newer than this rdma-core.
double rate_of(const ibv_device& device, unsigned port) {
    double rate = 0;
    std::ifstream(concat(device.ibdev_path, "/ports/", port, "/rate")) >> rate;
    return rate;
}

void add_ports(ibv_device* device, std::vector<Adapter>& adapters) {
    const std::string name = ibv_get_device_name(device);
    const std::unique_ptr<ibv_context, decltype(&ibv_close_device)> context(ibv_open_device(device),
                                                                            ibv_close_device);
    ibv_device_attr about{};
    if (!context || ibv_query_device(context.get(), &about) != 0) {
        adapters.push_back(
            {name, 0, concat("cannot be opened: ", std::strerror(errno)), "unknown"});
        return;
    }
    for (unsigned port = 1; port <= about.phys_port_cnt; ++port) {
        ibv_port_attr link{};
        if (ibv_query_port(context.get(), static_cast<std::uint8_t>(port), &link) == 0)
            adapters.push_back(
                {name, port, state_name(link.state),
                 link.link_layer == IBV_LINK_LAYER_ETHERNET ? "Ethernet" : "InfiniBand",
                 rate_of(*device, port), 128U << link.active_mtu});
    }
}

} // namespace

bool can_find_adapters() {
    return true;
}

std::vector<Adapter> find_adapters() {
    std::vector<Adapter> adapters;
    int count = 0;
    const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> devices(
        ibv_get_device_list(&count), ibv_free_device_list);
    for (int index = 0; devices && index < count; ++index)
        add_ports(devices.get()[index], adapters);
    return adapters;
}
#else
bool can_find_adapters() {
    return false;
}

std::vector<Adapter> find_adapters() {
    return {};
}
#endif

} // namespace mpisecure
