// Where on its fabric a port's datagrams travel. The choices are UCX's, so that a pair's datagrams
// and its connection take the same way.
#pragma once

#include "base/bytes.h"
#include "link/rdma/ucx_settings.h"

#include <array>

namespace mpisecure::rdma {

struct FabricSettings {
    // Fails with the name and the value of a setting that it cannot read.
    explicit FabricSettings(const UcxSettings& settings);

    // None stands for "auto".
    std::optional<unsigned> gid_index;
    std::optional<unsigned> partition;
    std::optional<unsigned> traffic_class;
    unsigned service_level;
    unsigned hop_limit;
    bool is_global; // every packet has a routing header, also within an InfiniBand subnet
};

struct Gid {
    enum class Kind : std::uint8_t { infiniband, roce_v1, roce_v2 };

    [[nodiscard]] bool is_ipv4() const;

    std::array<Byte, 16> bytes{};
    Kind kind = Kind::infiniband;
};

// Both give an index, or fail with the setting to change. An entry that is not in use is zeros.
std::size_t choose_gid(std::span<const Gid> table, const FabricSettings& settings);
std::size_t choose_pkey(std::span<const std::uint16_t> table, const FabricSettings& settings);

unsigned traffic_class_for(const Gid& gid, const FabricSettings& settings);

// What a peer needs to send to a port. See doc/protocol.md.
struct PortAddress {
    // None if it is of another kind of port. Throws Malformed.
    static std::optional<PortAddress> decode(ConstBytes encoded);
    [[nodiscard]] std::vector<Byte> encode() const;

    [[nodiscard]] bool shares_subnet_with(const PortAddress& other) const;
    [[nodiscard]] bool reaches(const PortAddress& other, const FabricSettings& settings) const;

    Gid gid;
    std::uint16_t lid = 0;
    std::uint16_t pkey = 0;
    std::uint32_t queue_pair = 0;
    std::uint32_t qkey = 0;
};

} // namespace mpisecure::rdma
