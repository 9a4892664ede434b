/* A singleton is a process that no launcher started. To spawn, it starts an mpiexec of its own,
 * and gives that its job secret. See doc/protocol.md. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
#include "crypto/secret.h"

namespace mpisecure {

// Random, and the same for each start of MPI in this process, since its mpiexec outlasts them.
Secret singleton_secret();

} // namespace mpisecure

extern "C" {
#endif

/* Gives the socket for PMI. Otherwise it prints the cause, and gives -1. */
int mpisecure_singleton_start_mpiexec(void);
bool mpisecure_singleton_has_mpiexec(void);

#ifdef __cplusplus
}
#endif
