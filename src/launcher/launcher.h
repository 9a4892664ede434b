/* What the Hydra patch calls. The job secret goes from mpiexec to each proxy on
 * the launcher's standard input, and from there to each rank on a descriptor. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether what mpiexec writes to this launcher's standard input stays private.
 * `program` is what -launcher-exec gave, or null. */
bool mpisecure_launcher_is_private(const char* launcher, const char* program);

/* In mpiexec. The first call makes the secret. On failure, prints the cause. */
bool mpisecure_launcher_send_secret(int descriptor);

/* In a proxy. Without a secret the proxy carries on: only MPI_Init needs one. */
void mpisecure_launcher_receive_secret(int descriptor);

/* In a proxy: a descriptor for one rank to inherit, or -1 if there is no secret. */
int mpisecure_launcher_offer_secret(void);

/* The environment variable that tells the rank that descriptor's number. */
const char* mpisecure_launcher_secret_variable(void);

#ifdef __cplusplus
}
#endif
