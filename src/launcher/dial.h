#pragma once

#include "base/descriptor.h"
#include "launcher/launcher.h"

#include <chrono>

namespace mpisecure {

// A TCP connection to mpiexec. While the network does not answer, it tries for the whole timeout.
Descriptor dial(const mpisecure_mpiexec_address& mpiexec, std::chrono::seconds timeout);

} // namespace mpisecure
