// For the tests of the RDMA link on UCX's own transports, or on an adapter.
#pragma once

#include "link/transport_set.h"
#include "link_ends.h"

namespace mpisecure {

// `transports` is for UCX_TLS. Only UCX's own TCP is kept to loopback.
inline std::unique_ptr<Transport> make_rdma_transport(const char* transports,
                                                      std::size_t most_connections) {
    const std::vector<RdmaPort> ports = active_rdma_ports();
    setenv("UCX_TLS", transports, 1);
    setenv("UCX_NET_DEVICES", ports.empty() ? "lo" : concat("lo,", ports[0].name).c_str(), 1);
    Settings settings = read_settings([](const SettingDefinition& /*any*/) { return nullptr; });
    settings.only_ucx = true;
    settings.most_connections = most_connections;
    return std::make_unique<TransportSet>(settings, Placement{"job", 0, 3, 1});
}

// None of them on a host that has no adapter. test/verbs/run makes one.
inline auto with_adapter(const std::vector<std::string_view>& kinds) {
    return testing::ValuesIn(active_rdma_ports().empty() ? std::vector<std::string_view>() : kinds);
}

} // namespace mpisecure
