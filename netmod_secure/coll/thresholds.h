// The sizes at which the algorithms change their ways. Every rank must have the same. These are
// near the block size at which two methods take the same simulated time, on 16 nodes of 16 ranks:
//
//                                 tcp               rdma
//   least_sealed_once             4 KiB             8 KiB
//   least_sealed_once_broadcast   32 to 64 KiB      16 to 32 KiB
//   most_bundled_together         from 1 KiB on     256 B to 1 KiB
//   most_bundled_apart            above 32 KiB      8 KiB
//   most_logarithmic (128 x 4)    about 1 KiB       256 B to 1 KiB
//   least_pipelined               4 KiB             4 KiB
#pragma once

#include "base/bytes.h"

namespace mpisecure {

struct Thresholds {
    // From this size, a block for many ranks is sealed once. Below it, sealing again at each hop
    // costs less than a handshake.
    std::size_t least_sealed_once = 16 * kKiB;
    std::size_t least_sealed_once_broadcast = 32 * kKiB;
    // The same on one node, where MPICH's algorithms waste nothing else.
    std::size_t least_sealed_once_flat = 256 * kKiB;

    // Up to these sizes, a rank's blocks for one node share a message, and are sealed twice.
    std::size_t most_bundled_together = 2 * kKiB;
    std::size_t most_bundled_apart = 16 * kKiB;
    // From this size, a block is sealed while its receiver is late.
    std::size_t least_sealed_ahead = 64 * kKiB;

    // Up to this size of all of a node's blocks for one rank, and from this many nodes, logarithmic
    // algorithms beat a message to each node.
    std::size_t most_logarithmic = 512;
    std::size_t least_nodes_logarithmic = 16;
    // With one rank on each node, they do up to this size of all blocks.
    std::size_t least_direct_flat = 512 * kKiB;
    // With more nodes, an allgather goes round a ring, which needs few connections.
    std::size_t most_nodes_direct = 256;

    // From these sizes, a reduction is cut into segments.
    std::size_t least_pipelined = 8 * kKiB;
    std::size_t least_pipelined_pair = 64 * kKiB;
    std::size_t least_pipelined_flat = 512 * kKiB;
};

} // namespace mpisecure
