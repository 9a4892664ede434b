// Which of UCX's transports a job may use. UCX then picks among those for each peer.
#pragma once

#include "settings/settings.h"

#include <string>
#include <vector>

namespace mpisecure {

// A transport on a device, as UCX lists it.
struct UcxResource {
    [[nodiscard]] std::string name() const { return transport + "/" + device; }

    std::string transport; // such as "rc_mlx5"
    std::string device;    // such as "mlx5_0:1"
    // Only for making connections, as UD is under UCX_TLS=rc.
    bool auxiliary = false;
};

// These take a transport's name, with or without its device.
bool is_shared_memory(std::string_view transport);
bool is_datagram(std::string_view transport);
// RC and DC. The peer's adapter acknowledges, whatever its process does.
bool is_connected(std::string_view transport);

// Narrows what the user's settings allow. Empty for RdmaMode::datagram without such a transport.
std::vector<UcxResource> choose_transports(std::vector<UcxResource> allowed, RdmaMode mode,
                                           std::size_t job_size);

// As UCX_TLS takes them.
std::string transport_list(const std::vector<UcxResource>& resources);

} // namespace mpisecure
