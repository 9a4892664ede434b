#pragma once

#include <chrono>
#include <cstdint>

namespace mpisecure {

// What is sealed: everything, or all but the traffic inside one node.
enum class Scope : bool { all, network };

// Which of an InfiniBand adapter's transports.
enum class Transport : std::uint8_t { by_job_size, connected, datagram };

struct FabricOptions {
    std::size_t job_size = 1;
    std::chrono::seconds timeout{60}; // for which a link may be dead
    Scope scope = Scope::all;
    Transport transport = Transport::by_job_size;
};

} // namespace mpisecure
