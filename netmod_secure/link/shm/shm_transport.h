// Links between the processes of one host.
#pragma once

#include "link/link.h"

namespace mpisecure {

// With `unsealed`, records go in clear between two processes that both ask for it. Fails, with
// the cause, if this process cannot share memory.
std::unique_ptr<Transport> make_shm_transport(bool unsealed);

} // namespace mpisecure
