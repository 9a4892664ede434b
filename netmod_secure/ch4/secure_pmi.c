/* The process manager, for the core. */
#include "api/host.h"
#include "api/singleton.h"
#include "secure_impl.h"

enum { NAME_SIZE = 320 };

static unsigned long starts;

/* PMI never forgets a key, so each start after the first adds its number. */
static const char* numbered(const char* name, char text[NAME_SIZE]) {
    if (starts == 1)
        return name;
    (void)snprintf(text, NAME_SIZE, "%s.%lu", name, starts);
    return text;
}

const char* MPIDI_SECURE_name_next_start(void) {
    static char name[NAME_SIZE];
    starts++;
    return numbered(MPIR_pmi_job_id(), name);
}

bool mpisecure_host_get(uint32_t rank, const char* key, char* value, size_t capacity) {
    char text[NAME_SIZE];
    return MPIR_pmi_kvs_get((int)rank, numbered(key, text), value, (int)capacity) == MPI_SUCCESS;
}

bool mpisecure_host_put(const char* key, const char* value) {
    char text[NAME_SIZE];
    return MPIR_pmi_kvs_put(numbered(key, text), value) == MPI_SUCCESS;
}

bool mpisecure_host_barrier(void) {
    return MPIR_pmi_barrier() == MPI_SUCCESS;
}

/* Without one, PMI prints a complaint. */
static bool has_process_manager(void) {
    return getenv("PMI_FD") != NULL || getenv("PMI_PORT") != NULL ||
           mpisecure_singleton_has_mpiexec();
}

bool mpisecure_host_publish(const char* key, const char* value) {
    return has_process_manager() && PMI_Publish_name(key, value) == PMI_SUCCESS;
}

bool mpisecure_host_look_up(const char* key, char* value, size_t capacity) {
    char found[MPI_MAX_PORT_NAME] = "";
    return has_process_manager() && PMI_Lookup_name(key, found) == PMI_SUCCESS &&
           MPL_strncpy(value, found, capacity) == 0;
}

void mpisecure_host_unpublish(const char* key) {
    (void)PMI_Unpublish_name(key);
}
