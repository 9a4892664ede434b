/* A window's hints. */
#include "one_sided.h"

enum value { USUAL, VALID, INVALID };

static const struct {
    const char* key;
    const char* values[3];
} hints[] = {
    {"no_locks", {"false", "true", "perhaps"}},
    {"accumulate_ordering", {"rar,raw,war,waw", "rar,waw", "raw,sideways"}},
    {"accumulate_ops", {"same_op_no_op", "same_op", "some_op"}},
    {"same_size", {"false", "true", "2"}},
    {"same_disp_unit", {"false", "true", "truest"}},
};

static MPI_Info info_with(enum value value) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        MPI_Info_set(info, hints[i].key, hints[i].values[value]);
    return info;
}

static void expect_value(MPI_Info info, const char* key, const char* expected) {
    char found[64] = "";
    int length = sizeof found;
    int present = 0;
    MPI_Info_get_string(info, key, &length, found, &present);
    if (strcmp(found, expected) != 0)
        (void)fprintf(stderr, "%s is \"%s\", and not \"%s\"\n", key, found, expected);
    CHECK(present && strcmp(found, expected) == 0);
}

static void expect_and_free(MPI_Info info, enum value value) {
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        expect_value(info, hints[i].key, hints[i].values[value]);
    MPI_Info_free(&info);
}

static void expect_unchanged(MPI_Info info, enum value value) {
    int keys = 0;
    MPI_Info_get_nkeys(info, &keys);
    CHECK(keys == (int)COUNT_OF(hints));
    expect_and_free(info, value);
}

static MPI_Info info_of(const struct window* window) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Win_get_info(window->handle, &info);
    return info;
}

static void at_creation_on(enum flavour flavour) {
    struct window window = open_window(flavour, 8);
    expect_and_free(info_of(&window), USUAL);
    close_window(&window);
    for (enum value value = VALID; value <= INVALID; value++) {
        MPI_Info given = info_with(value);
        window = open_window_with(flavour, 8, 1, given);
        expect_unchanged(given, value);
        expect_and_free(info_of(&window), value == VALID ? VALID : USUAL);
        close_window(&window);
    }
}
ON_EACH_FLAVOUR(at_creation)

/* An invalid value leaves the one before it in force. */
static void set_later_on(enum flavour flavour) {
    struct window window = open_window(flavour, 8);
    for (enum value value = VALID; value <= INVALID; value++) {
        MPI_Info given = info_with(value);
        MPI_Win_set_info(window.handle, given);
        expect_unchanged(given, value);
        expect_and_free(info_of(&window), VALID);
    }
    close_window(&window);
}
ON_EACH_FLAVOUR(set_later)

static void expect_given_back(const char* key, const char* value) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    struct window window = open_window_with(SHARED, 8, 1, info);
    MPI_Info_free(&info);
    info = info_of(&window);
    expect_value(info, key, value);
    MPI_Info_free(&info);
    close_window(&window);
}

static void other_values(void) {
    expect_given_back("accumulate_ordering", "none");
    expect_given_back("alloc_shared_noncontig", "true");
    expect_given_back("alloc_shared_noncontig", "false");
}

static void aligned_to(enum flavour flavour, int alignment) {
    char value[16] = "";
    (void)snprintf(value, sizeof value, "%d", alignment);
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", value);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    struct window window = open_window_with(flavour, 8, 1, info);
    MPI_Info_free(&info);
    CHECK((uintptr_t)window.memory % (uintptr_t)alignment == 0);
    close_window(&window);
    expect_given_back("mpi_minimum_memory_alignment", value);
}

static void alignment(void) {
    aligned_to(SHARED, 4096);
    aligned_to(ALLOCATED, 4096);
    aligned_to(ALLOCATED, 1 << 24);
}

int main(int argc, char** argv) {
    static const struct test_case cases[] = {{"at-creation", at_creation},
                                             {"set-later", set_later},
                                             {"other-values", other_values},
                                             {"alignment", alignment}};
    return run_case(argc, argv, cases, COUNT_OF(cases), MPI_THREAD_SINGLE);
}
