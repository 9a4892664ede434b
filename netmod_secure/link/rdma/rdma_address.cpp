#include "link/rdma/rdma_address.h"

#include "base/text.h"

namespace mpisecure::rdma {

RdmaAddress RdmaAddress::decode(ConstBytes encoded) {
    Reader in(encoded);
    auto sized = [&in] {
        const ConstBytes field = in.take_sized();
        return std::vector<Byte>(field.begin(), field.end());
    };
    RdmaAddress address{sized(), {}, {}};
    while (in.remaining() != 0) {
        expect(address.ports.size() < kMostRails, "it holds too many RDMA ports");
        address.ports.push_back({std::string(text_of(in.take_sized())), in.get<std::uint8_t>() != 0,
                                 in.get<std::uint16_t>()});
        address.endpoints.push_back({in.get<std::uint16_t>(), sized()});
        expect(address.endpoints.back().mtu >= kLeastMtu, "one of its RDMA ports has no MTU");
    }
    return address;
}

std::vector<Byte> RdmaAddress::encode() const {
    std::vector<Byte> encoded;
    append_sized(encoded, probe_port);
    for (std::size_t rail = 0; rail < ports.size(); ++rail) {
        append_sized(encoded, bytes_of(ports[rail].name));
        append(encoded, static_cast<std::uint8_t>(ports[rail].infiniband));
        append(encoded, ports[rail].gigabits_per_second);
        append(encoded, endpoints[rail].mtu);
        append_sized(encoded, endpoints[rail].address);
    }
    return encoded;
}

} // namespace mpisecure::rdma
