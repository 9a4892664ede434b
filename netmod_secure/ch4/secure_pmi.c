/* The process manager, for the core. */
#include "api/host.h"
#include "secure_impl.h"

bool mpisecure_host_get(uint32_t rank, const char* key, char* value, size_t capacity) {
    return MPIR_pmi_kvs_get((int)rank, key, value, (int)capacity) == MPI_SUCCESS;
}

bool mpisecure_host_put(const char* key, const char* value) {
    return MPIR_pmi_kvs_put(key, value) == MPI_SUCCESS;
}

bool mpisecure_host_barrier(void) {
    return MPIR_pmi_barrier() == MPI_SUCCESS;
}

/* Without one, PMI prints a complaint. */
static bool has_process_manager(void) {
    return getenv("PMI_FD") != NULL || getenv("PMI_PORT") != NULL;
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
