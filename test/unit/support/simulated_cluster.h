// A simulated link with a clock, under the real collective algorithms, for thousands of ranks.
//
// Each rank has a core, and each node one full-duplex link to a switch that never blocks. Messages
// go as the engine would send them, eagerly or by RTS and CTS, in records. No data moves and no
// cipher runs: each only takes its time. Flow control, lost packets and caches are left out.
#pragma once

#include "coll/algorithms.h"

namespace mpisecure {

// Times are in nanoseconds.
struct Machine {
    double latency;         // from one node's link to another's
    double link_per_byte;   // 8 / Gb/s
    double send_cost;       // of a record to another node, on the sender's core
    double receive_cost;    // and on the receiver's
    double kernel_per_byte; // on each of the two
    double local_latency = 150;
    double local_cost = 150; // of a record within a node, on each core
    double cipher_per_record = 200;
    double cipher_per_byte = 0.3;
    double block_key_cost = 600; // of a forwarded block, at each seal, open and hop
    double copy_per_byte = 0.05;
    double combine_per_byte = 0.1;
};

// The cipher's and TCP's costs are rounded from ping-pong times with ChaCha20-Poly1305 on an AMD
// Zen 4, and RDMA's are assumed. Only the link's part has been checked: at 100 Mb/s, the model is
// within 9% of `maint/bench-means 1 crossings`.
constexpr Machine kTcpMachine = {1500, 0.8, 4000, 1500, 0.2};
constexpr Machine kRdmaMachine = {1200, 0.08, 300, 300, 0};

struct SimulatedCall {
    mpisecure_collective collective;
    std::size_t block;
    Rank ranks;
    Rank ranks_per_node;
    Thresholds thresholds{};
    std::vector<double> arrivals{}; // of each rank; empty if they come together
};

struct SimulatedResult {
    double after_last_arrival = 0; // until the last rank has finished
    std::size_t network_bytes = 0; // of payload
    // The messages between the last rank to arrive and other nodes.
    std::size_t sent_by_last = 0;
    std::size_t received_by_last = 0;
};

// The calls before it had the same kind of arrivals.
SimulatedResult simulate(const Machine& machine, const SimulatedCall& call, Begin& algorithm);

// What `auto` takes, or null for MPICH's own.
Begin* chosen_for(const SimulatedCall& call);

std::vector<double> one_late(Rank ranks, double delay, unsigned seed);
// Uniform and independent.
std::vector<double> at_random(Rank ranks, double spread, unsigned seed);

// The textbook algorithms, with each hop sealed, for a power of two of ranks.
Begin begin_pairwise;           // all-to-all and allgather
Begin begin_bruck;              // all-to-all
Begin begin_ring;               // allgather and allreduce
Begin begin_recursive_doubling; // allgather, allreduce and barrier
Begin begin_recursive_halving;  // allreduce, as a reduce-scatter and an allgather
Begin begin_binomial;           // broadcast, scatter and gather

} // namespace mpisecure
