// Opens a process's rails.
#pragma once

#include "link/rdma/rail.h"
#include "link/rdma/ucx_settings.h"
#include "link/steering.h"

namespace mpisecure::rdma {

// Each of these adds to `problems` why something that was allowed could not start.

// The best of those ports, with datagrams on libibverbs.
std::vector<Rail> open_adapters(const std::vector<RdmaPort>& ports, const UcxSettings& settings,
                                std::vector<std::string>& problems);
// Gives them connections, if UCX has a transport for that which `steering` allows.
void add_connectors(std::vector<Rail>& rails, const Steering& steering, const UcxSettings& settings,
                    std::vector<std::string>& problems);
// For LINK=ucx: a rail for each of UCX's other transports, such as its TCP.
void add_other_transports(std::vector<Rail>& rails, const Steering& steering,
                          const UcxSettings& settings, std::vector<std::string>& problems);

// Joins two connections to each other, which asks the adapter about both. Fails with the cause.
void try_out(Connector& connector);

// Such as "1.13.1". Empty if UCX cannot be loaded.
std::string ucx_version();

} // namespace mpisecure::rdma
