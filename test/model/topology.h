// Communicators with a topology, and the edges along which neighbourhood collectives move blocks.
#pragma once

#include "communicator.h"

namespace model {

// Both ends of an edge give it the same number, which tells apart the edges between two ranks.
struct Edge {
    int neighbour; // a rank, or MPI_PROC_NULL
    int number;
};

struct Topology {
    Communicator comm;
    std::vector<Edge> in = {}, out = {};
};

Topology draw_topology(Step& step);

} // namespace model
