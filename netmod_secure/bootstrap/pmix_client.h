/* A client of PMIx, for jobs whose launcher speaks that and not PMI. Its library is loaded only
 * then. Like PMI, it is not trusted. A failure that gives no false ends the job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mpisecure_pmix_job {
    const char* name;
    int rank, size, application, universe_size;
};

/* Null if this process was not started with PMIx. The rest are for when it was. */
const struct mpisecure_pmix_job* mpisecure_pmix_start(void);
void mpisecure_pmix_stop(void);
/* Undoes a stop, within the same start. */
void mpisecure_pmix_connect(void);
__attribute__((noreturn)) void mpisecure_pmix_abort(int exit_code, const char* message);

/* Gives each rank's node, numbered from zero, and returns how many there are. */
int mpisecure_pmix_map_nodes(int* nodes);

bool mpisecure_pmix_put(const char* key, const char* value);
bool mpisecure_pmix_barrier(void);
/* What that rank put before the latest barrier. It never waits for more. */
bool mpisecure_pmix_get(uint32_t rank, const char* key, char* value, size_t capacity);
/* To follow the error that ends the job. Empty unless a value was missing. */
const char* mpisecure_pmix_advice(void);

#ifdef __cplusplus
}
#endif
