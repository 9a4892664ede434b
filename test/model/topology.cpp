#include "topology.h"

#include "counts.h"
#include "trail.h"

#include <algorithm>

namespace model {
namespace {

// The nth edge from one rank to another meets the nth that the other has from it.
std::vector<Edge> numbered(const std::vector<int>& neighbours) {
    std::vector<Edge> edges;
    for (auto at = neighbours.begin(); at != neighbours.end(); ++at)
        edges.push_back({*at, static_cast<int>(std::count(neighbours.begin(), at, *at))});
    return edges;
}

// What a rank sends downwards, its neighbour receives from above. That holds also where a periodic
// dimension of size 1 or 2 makes both neighbours the same rank (MPI 4.0, section 8.6).
Topology cartesian(Step& step, const Communicator& parent) {
    std::vector<int> sizes(step.plan.between(1, 3)), periodic = sizes;
    int rest = parent.size();
    for (int i = 0; i < length_of(sizes); i++) {
        sizes[i] = i + 1 == length_of(sizes) ? rest : step.plan.divisor(rest);
        rest /= sizes[i];
        periodic[i] = step.plan.below(2);
    }
    MPI_Comm made = MPI_COMM_NULL;
    CALL(MPI_Cart_create, parent, length_of(sizes), Counts(sizes), Counts(periodic), 0, &made);
    Topology topology = {{made, "cart" + listed(sizes) + "periodic" + listed(periodic) + "of",
                          parent.self(), parent.local()}};
    int stride = parent.size();
    for (int i = 0; i < length_of(sizes); i++) {
        stride /= sizes[i];
        const int here = parent.rank() / stride % sizes[i];
        for (const int up : {0, 1}) {
            const int there = here + 2 * up - 1, wrapped = (there + sizes[i]) % sizes[i];
            const int neighbour = there == wrapped || periodic[i] != 0
                                      ? parent.rank() + (wrapped - here) * stride
                                      : MPI_PROC_NULL;
            topology.out.push_back({neighbour, 2 * i + up});
            topology.in.push_back({neighbour, 2 * i + 1 - up});
        }
    }
    return topology;
}

// Each rank's destinations, with loops and repeats.
std::vector<std::vector<int>> draw_destinations(Random& plan, int ranks, bool symmetric) {
    std::vector<std::vector<int>> destinations(ranks);
    for (int edges = plan.below((symmetric ? 2 : 3) * ranks + 1); edges > 0; edges--) {
        const int from = plan.below(ranks), to = plan.below(ranks);
        destinations[from].push_back(to);
        if (symmetric && from != to)
            destinations[to].push_back(from);
    }
    return destinations;
}

// MPICH takes no null pointer for some arrays, even if they are empty.
Counts never_null(std::vector<int> values) {
    values.push_back(0);
    return values;
}

Topology graph(Step& step, const Communicator& parent) {
    const auto neighbours = draw_destinations(step.plan, parent.size(), true);
    std::vector<int> ends, all;
    for (const std::vector<int>& some : neighbours) {
        all.insert(all.end(), some.begin(), some.end());
        ends.push_back(length_of(all));
    }
    MPI_Comm made = MPI_COMM_NULL;
    CALL(MPI_Graph_create, parent, parent.size(), Counts(ends), never_null(all), 0, &made);
    const std::vector<int>& mine = neighbours[parent.rank()];
    return {{made, "graph" + listed(mine) + "of", parent.self(), parent.local()},
            numbered(mine),
            numbered(mine)};
}

// MPI_Dist_graph_create may put neighbours in any order, so that order is asked for.
void adopt_order(MPI_Comm comm, std::vector<int>& sources, std::vector<int>& destinations) {
    int ins = 0, outs = 0, weighted = 0;
    QUIET(MPI_Dist_graph_neighbors_count, comm, &ins, &outs, &weighted);
    std::vector<int> in(ins + 1), out(outs + 1);
    QUIET(MPI_Dist_graph_neighbors, comm, ins, in.data(), MPI_UNWEIGHTED, outs, out.data(),
          MPI_UNWEIGHTED);
    in.pop_back();
    out.pop_back();
    if (!std::is_permutation(in.begin(), in.end(), sources.begin(), sources.end()) ||
        !std::is_permutation(out.begin(), out.end(), destinations.begin(), destinations.end()))
        fail("the neighbours are " + listed(in) + listed(out) + ", not " + listed(sources) +
             listed(destinations));
    sources = in;
    destinations = out;
}

Topology distributed_graph(Step& step, const Communicator& parent) {
    const auto destinations = draw_destinations(step.plan, parent.size(), false);
    std::vector<int> in, out = destinations[parent.rank()];
    for (const int from : step.own.permutation(parent.size()))
        for (const int to : destinations[from])
            if (to == parent.rank())
                in.push_back(from);
    MPI_Comm made = MPI_COMM_NULL;
    if (step.plan.one_in(3)) {
        const int rank = parent.rank(), degree = length_of(out);
        CALL(MPI_Dist_graph_create, parent, 1, &rank, &degree, never_null(out), MPI_UNWEIGHTED,
             MPI_INFO_NULL, 0, &made);
        adopt_order(made, in, out);
    } else {
        CALL(MPI_Dist_graph_create_adjacent, parent, length_of(in), never_null(in), MPI_UNWEIGHTED,
             length_of(out), never_null(out), MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &made);
    }
    return {{made, "dist_graph" + listed(in) + "to" + listed(out) + "of", parent.self(),
             parent.local()},
            numbered(in),
            numbered(out)};
}

} // namespace

Topology draw_topology(Step& step) {
    const Communicator parent = draw_intracommunicator(step);
    return step.plan.pick({cartesian, graph, distributed_graph})(step, parent);
}

} // namespace model
