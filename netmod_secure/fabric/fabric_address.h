#pragma once

#include "base/text.h"

#include <vector>

namespace mpisecure {

// What a card says of how to reach its process. doc/protocol.md gives the format.
struct FabricAddress {
    // The same for processes that can share memory. Empty for one that cannot.
    std::string_view memory_domain;
    std::string_view process; // see process_name
    std::string_view tcp_listeners;
    ConstBytes node_worker; // empty, unless it takes unsealed traffic
    ConstBytes worker;

    [[nodiscard]] bool shares_memory_with(const FabricAddress& other) const {
        return !memory_domain.empty() && memory_domain == other.memory_domain;
    }

    [[nodiscard]] std::vector<Byte> encode() const {
        std::vector<Byte> encoded(8 + memory_domain.size() + process.size() + tcp_listeners.size() +
                                  node_worker.size() + worker.size());
        Writer out(encoded);
        for (const ConstBytes part :
             {bytes_of(memory_domain), bytes_of(process), bytes_of(tcp_listeners), node_worker}) {
            out.put(static_cast<std::uint16_t>(part.size()));
            out.put(part);
        }
        out.put(worker);
        return encoded;
    }

    // Throws Malformed. The result points into `encoded`.
    static FabricAddress parse(ConstBytes encoded) {
        Reader in(encoded);
        auto part = [&in] { return in.take(in.get<std::uint16_t>()); };
        return {text_of(part()), text_of(part()), text_of(part()), part(), in.take(in.remaining())};
    }
};

} // namespace mpisecure
