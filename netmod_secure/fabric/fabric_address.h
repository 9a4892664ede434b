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
    ConstBytes worker;

    [[nodiscard]] bool shares_memory_with(const FabricAddress& other) const {
        return !memory_domain.empty() && memory_domain == other.memory_domain;
    }

    [[nodiscard]] std::vector<Byte> encode() const {
        std::vector<Byte> encoded(6 + memory_domain.size() + process.size() + tcp_listeners.size() +
                                  worker.size());
        Writer out(encoded);
        for (const std::string_view text : {memory_domain, process, tcp_listeners}) {
            out.put(static_cast<std::uint16_t>(text.size()));
            out.put(bytes_of(text));
        }
        out.put(worker);
        return encoded;
    }

    // Throws Malformed. The result points into `encoded`.
    static FabricAddress parse(ConstBytes encoded) {
        Reader in(encoded);
        auto text = [&in] { return text_of(in.take(in.get<std::uint16_t>())); };
        return {text(), text(), text(), in.take(in.remaining())};
    }
};

} // namespace mpisecure
