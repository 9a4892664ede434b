/* A window's hints. Most are promises that we do not need, and only give back. */
#include "rma.h"

#include <regex.h>

#define BOOLEAN "^(true|false)$"
#define LIST_OF(words) "(" words ")(,(" words "))*"

static const struct hint {
    const char* key;
    const char* initial; /* or null */
    const char* valid;   /* a regular expression */
} hints[] = {
    {"no_locks", "false", BOOLEAN},
    {"accumulate_ordering", "rar,raw,war,waw", "^(none|" LIST_OF("rar|raw|war|waw") ")$"},
    {"accumulate_ops", "same_op_no_op", "^same_op(_no_op)?$"},
    {"same_size", "false", BOOLEAN},
    {"same_disp_unit", "false", BOOLEAN},
    {"alloc_shared_noncontig", "false", BOOLEAN},
    {"mpi_minimum_memory_alignment", NULL, "^[1-9][0-9]{0,9}$"},
};

static bool is_valid(const struct hint* hint, const char* value) {
    regex_t valid;
    if (regcomp(&valid, hint->valid, REG_EXTENDED | REG_NOSUB) != 0)
        mpisecure_out_of_memory();
    const bool matches = regexec(&valid, value, 0, NULL, 0) == 0;
    regfree(&valid);
    return matches;
}

/* A value that is not valid is ignored, as an unknown key is. */
static void take_hints(MPIR_Win* win, const MPIR_Info* given) {
    for (const MPIR_Info* pair = given != NULL ? given->next : NULL; pair != NULL;
         pair = pair->next)
        for (const struct hint* hint = hints; hint != hints + sizeof hints / sizeof *hints; hint++)
            if (strcmp(pair->key, hint->key) == 0 && is_valid(hint, pair->value))
                MPIDI_SECURE_check(MPIR_Info_set_impl(HINTS_OF(win), pair->key, pair->value));
}

void make_hints(MPIR_Win* win, const MPIR_Info* given) {
    MPIR_Info* initial = NULL;
    MPIDI_SECURE_check(MPIR_Info_alloc(&initial));
    for (const struct hint* hint = hints; hint != hints + sizeof hints / sizeof *hints; hint++)
        if (hint->initial != NULL)
            MPIDI_SECURE_check(MPIR_Info_set_impl(initial, hint->key, hint->initial));
    HINTS_OF(win) = initial;
    take_hints(win, given);
}

typedef char hint_value[16];

/* Empty if it is not set. */
static const char* read_hint(const MPIR_Win* win, const char* key, hint_value value) {
    int found = 0;
    MPIDI_SECURE_check(
        MPIR_Info_get_impl(HINTS_OF(win), key, sizeof(hint_value) - 1, value, &found));
    return found ? value : "";
}

bool wants_pages_of_its_own(const MPIR_Win* win) {
    hint_value value;
    return strcmp(read_hint(win, "alloc_shared_noncontig", value), "true") == 0;
}

size_t wanted_alignment(const MPIR_Win* win) {
    enum { CACHE_LINE = 64 };
    hint_value value;
    const size_t wanted = strtoul(read_hint(win, "mpi_minimum_memory_alignment", value), NULL, 10);
    size_t alignment = CACHE_LINE;
    while (alignment < wanted)
        alignment *= 2;
    return alignment;
}

int MPIDI_SECURE_mpi_win_set_info(MPIR_Win* win, MPIR_Info* info) {
    take_hints(win, info);
    return MPI_SUCCESS;
}

int MPIDI_SECURE_mpi_win_get_info(MPIR_Win* win, MPIR_Info** info_p) {
    return MPIR_Info_dup_impl(HINTS_OF(win), info_p);
}
