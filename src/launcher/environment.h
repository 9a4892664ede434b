#pragma once

namespace mpisecure {

// A scheduler's launcher copies its environment to every host, in clear. So this leaves
// mpiexec only what that launcher and the proxies need. Hydra has already taken its own
// copy, which ranks get over the sealed connection.
void reduce_environment();

} // namespace mpisecure
