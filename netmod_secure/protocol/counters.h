// What an engine has done and what it holds, for MPI_T and the summary.
#pragma once

#include "base/level.h"

#include <span>

namespace mpisecure {

struct Counters {
    std::uint64_t bytes_sealed = 0;
    std::uint64_t records_sealed = 0;
    std::uint64_t bytes_opened = 0;
    std::uint64_t records_opened = 0;
    std::uint64_t bytes_unsealed = 0;
    std::uint64_t rekeys = 0;
    std::uint64_t eager_sends = 0;
    std::uint64_t rendezvous_sends = 0;
    std::uint64_t active_sends = 0;
    std::uint64_t credit_stalls = 0;
    std::uint64_t limits_raised = 0;
    std::uint64_t limits_refused = 0;
    std::uint64_t limits_recalled = 0;
    std::uint64_t peers = 0;
    std::uint64_t packets_rejected = 0;
    std::uint64_t packets_repeated = 0;
    std::uint64_t datagrams_resent = 0;
    Level posted;
    Level unexpected;
    Level unexpected_bytes;
    Level granted_bytes;
    Level departing_bytes;
    Level connections;
};

struct CounterDefinition {
    const char* name;
    bool is_level; // and not a running total
    const char* description;
    std::uint64_t (*read)(const Counters& counters);
};

std::span<const CounterDefinition> counter_definitions();

} // namespace mpisecure
