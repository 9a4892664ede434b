#pragma once

#include "base/bytes.h"
#include "link/rdma/rdma_ports.h"

namespace mpisecure::rdma {

// What a card says of a process's rails. See doc/protocol.md.
struct RdmaAddress {
    static constexpr std::size_t kMostRails = 16;
    // The least that an adapter has.
    static constexpr std::size_t kLeastMtu = 256;

    struct Endpoint {
        std::uint16_t mtu = 0;
        std::vector<Byte> address;
    };

    // Throws Malformed.
    static RdmaAddress decode(ConstBytes encoded);
    [[nodiscard]] std::vector<Byte> encode() const;

    std::vector<Byte> probe_port;
    std::vector<RdmaPort> ports;
    std::vector<Endpoint> endpoints; // one for each port
};

} // namespace mpisecure::rdma
