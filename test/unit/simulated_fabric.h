// Stands in for UCX: a seeded network that delays and reorders records, and is slow
// to let go of their buffers.
#pragma once

#include "fabric/fabric.h"
#include "support.h"

#include <functional>
#include <map>

namespace mpisecure {

// Fabrics that are made while it lives are joined to it.
struct Network : NonCopyable {
    explicit Network(unsigned seed);
    ~Network();

    std::mt19937 random;
    unsigned longest_delay = 12; // in polls
    std::function<void(Buffer& record)> tap;
    std::function<void(ConstBytes buffer)> registers; // as an adapter would, by whole pages
    std::function<bool(const Buffer& record)> drops;
    bool cut = false; // as check_links sees it
    std::size_t ranks_per_node = 1;
    std::vector<Buffer> within_nodes; // what went in clear, past the tap
    std::map<void*, Buffer> lent;
    std::size_t loans = 0;
    std::vector<Fabric::State*> fabrics;
    std::size_t connections = 0;
    std::size_t overtaken = 0;
    std::size_t bytes_under_way = 0;
};

} // namespace mpisecure
