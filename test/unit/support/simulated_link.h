// The tests' link: a seeded network that delays records, so that one link's overtake another's,
// and at times has no room.
#pragma once

#include "link/link.h"
#include "settings/settings.h"
#include "support.h"

#include <functional>

namespace mpisecure {

class SimulatedTransport;

// Transports that are made while it lives are joined to it, and numbered from zero.
struct Network : NonCopyable {
    explicit Network(unsigned seed);
    ~Network();

    std::mt19937 random;
    unsigned longest_delay = 12; // in polls
    unsigned full_one_in = 0;    // how often reserve() finds no room; zero for never
    std::function<void(Buffer& record)> tap;
    std::function<void(Bytes block)> tap_attachment;
    std::function<bool(const Buffer& record)> drops;
    bool cut = false; // every link fails at its next poll
    std::size_t ranks_per_node = 1;
    std::vector<std::uint32_t> nodes; // of each rank, in place of that
    std::size_t bytes_between_nodes = 0;
    std::vector<Buffer> within_nodes; // what went in clear, past the tap
    std::size_t loans = 0;
    std::size_t loans_ended = 0;
    std::vector<SimulatedTransport*> transports;
    std::size_t connections = 0;
    std::size_t overtaken = 0;
    std::size_t refusals = 0;
    std::size_t bytes_under_way = 0;
};

std::unique_ptr<Transport> make_simulated_transport(Scope scope = Scope::all);

} // namespace mpisecure
