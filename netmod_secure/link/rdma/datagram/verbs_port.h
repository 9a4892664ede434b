// One UD queue pair on libibverbs. It only sends and receives: such a queue pair has no remote
// access, and nor has its memory.
#pragma once

#include "link/rdma/datagram/fabric_settings.h"
#include "link/rdma/rail.h"

namespace mpisecure::rdma {

// `name` is such as "mlx5_0:1". Fails with the cause.
std::unique_ptr<Port> open_verbs_port(const std::string& name, const FabricSettings& settings);

} // namespace mpisecure::rdma
