#pragma once

#include "link/rdma/connected/uct_interface.h"

namespace mpisecure::rdma {

// For LINK=ucx: datagrams as active messages, on an interface that connects to interfaces. That
// outlives the port, and polls for it.
std::unique_ptr<Port> make_uct_port(UctInterface& interface);

} // namespace mpisecure::rdma
