#include "link/ucx/ucx_address.h"

#include "base/text.h"

namespace mpisecure {

UcxAddress UcxAddress::decode(ConstBytes encoded) {
    Reader in(encoded);
    auto sized = [&in] {
        const ConstBytes field = in.take(in.get<std::uint16_t>());
        return std::vector<Byte>(field.begin(), field.end());
    };
    UcxAddress address{std::string(text_of(sized())), sized(), {}, {}};
    while (in.remaining() != 0) {
        expect(address.ports.size() < kMostRails, "it holds too many RDMA ports");
        address.ports.push_back(
            {std::string(text_of(sized())), in.get<std::uint8_t>() != 0, in.get<std::uint16_t>()});
        address.workers.push_back({in.get<std::uint32_t>(), sized()});
        expect(!address.workers.back().address.empty(), "one of its UCX addresses is empty");
    }
    return address;
}

std::vector<Byte> UcxAddress::encode() const {
    std::size_t size = 4 + memory_domain.size() + probe_port.size();
    for (std::size_t rail = 0; rail < ports.size(); ++rail)
        size += 11 + ports[rail].name.size() + workers[rail].address.size();
    std::vector<Byte> encoded(size);
    Writer out(encoded);
    auto put_sized = [&out](ConstBytes field) {
        out.put(static_cast<std::uint16_t>(field.size()));
        out.put(field);
    };
    put_sized(bytes_of(memory_domain));
    put_sized(probe_port);
    for (std::size_t rail = 0; rail < ports.size(); ++rail) {
        put_sized(bytes_of(ports[rail].name));
        out.put(static_cast<std::uint8_t>(ports[rail].infiniband));
        out.put(ports[rail].gigabits_per_second);
        out.put(workers[rail].transports);
        put_sized(workers[rail].address);
    }
    return encoded;
}

} // namespace mpisecure
