// The algorithms. doc/collectives.md describes them, and choice.h says which serves a call.
#pragma once

#include "coll/collective.h"

namespace mpisecure {

using Begin = std::unique_ptr<Collective>(const CallContext& context);

// In broadcast.cpp.
Begin begin_small_broadcast;
Begin begin_lenient_broadcast; // the same, in place of MPICH's, which survives a wrong size
Begin begin_relayed_broadcast;

// In allgather.cpp and doubling.cpp.
Begin begin_direct_allgather;
Begin begin_ring_allgather;
Begin begin_doubling_allgather;

// In exchange.cpp: all-to-all, gather and scatter.
Begin begin_exchange;

// In reduction.cpp. The first is also the barrier, and the second also MPI_Reduce.
Begin begin_small_allreduce;
Begin begin_pipelined_reduction;

// In partial_sums.cpp. The first is also the exclusive scan.
Begin begin_scan;
Begin begin_reduce_scatter;

} // namespace mpisecure
