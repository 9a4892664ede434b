/* Starting and stopping. */
#include "api/host.h"
#include "secure_impl.h"

#include <secure_noinline.h>

void MPIDI_SECURE_register_settings(void) {
    struct mpisecure_setting setting;
    MPIR_T_cat_add_desc("CH4_SECURE", "cvars that control the secure netmod");
    for (size_t index = 0; mpisecure_setting_at(index, &setting); index++) {
        const MPIR_T_cvar_value_t initial = {.str = setting.value};
        const int room = (int)MPL_MAX(MPIR_CVAR_MAX_STRLEN, strlen(setting.value) + 1);
        MPIR_T_CVAR_REGISTER_impl(MPI_CHAR, setting.name, NULL, room, MPI_T_ENUM_NULL,
                                  MPI_T_VERBOSITY_USER_BASIC, MPI_T_BIND_NO_OBJECT,
                                  MPI_T_SCOPE_LOCAL, NULL, NULL, initial, "CH4_SECURE",
                                  setting.description);
    }
}

/* MPI_T keeps its own copy of each string, until MPI_T_finalize. */
const char* mpisecure_host_setting(const char* name) {
    name2index_hash_t* found = NULL;
    HASH_FIND_STR(cvar_hash, name, found);
    const cvar_table_entry_t* entry =
        found ? (cvar_table_entry_t*)utarray_eltptr(cvar_table, found->idx) : NULL;
    return entry != NULL ? entry->addr : NULL;
}

/* Everything starts here, because a session may never make MPI_COMM_WORLD. */
int MPIDI_SECURE_init_local(int* tag_bits) {
    const struct mpisecure_placement placement = {MPIR_pmi_job_id(), (uint32_t)MPIR_Process.rank,
                                                  (uint32_t)MPIR_Process.size,
                                                  (uint32_t)MPIR_Process.local_size};
    *tag_bits = MPIR_TAG_BITS_DEFAULT;
    const char* failure = mpisecure_start(&placement);
    if (failure == NULL)
        return MPI_SUCCESS;
    /* The other ranks wait for this one, which may carry on after an error. */
    if (MPIR_Process.size > 1)
        mpisecure_host_fail(failure);
    mpisecure_host_note(failure); /* MPICH cuts the text of an error short */
    return MPIDI_SECURE_error(MPI_ERR_OTHER, failure);
}

int MPIDI_SECURE_init_world(void) {
    mpisecure_check_agreement();
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_finalize_hook(void) {
    mpisecure_stop();
    return MPI_SUCCESS;
}
