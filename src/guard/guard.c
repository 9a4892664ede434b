/* An audit library for the dynamic loader (see rtld-audit(7)). A program that asks for a library
 * with MPICH's binary interface gets ours, and one that loads any other MPI is stopped. */
#include "guard/containers.h"
#include "guard/linked_in.h"
#include "guard/loaded_object.h"
#include "guard/other_launcher.h"
#include "guard/our_library.h"
#include "guard/referee.h"
#include "guard/static_tls.h"
#include "guard/system.h"
#include "guard/valgrind.h"

#define FOR_LOADER __attribute__((visibility("default")))

static const struct link_map* program;
static bool starting = true;
static bool may_restart = true;
static bool makes_container;
static bool only_listing; /* as for ldd */

/* The loader passes a constructor what it passes main. */
__attribute__((constructor)) static void start(int count, char** arguments, char** environment) {
    (void)count;
    (void)arguments;
    guard_environment = environment;
    only_listing = guard_variable("LD_TRACE_LOADED_OBJECTS=") != NULL;
    guard_note_restart();
}

/* Profilers and serial stand-ins define MPI_Init too, but only a real library has PMPI_Init. */
static bool is_other_mpi(const struct link_map* object) {
    if (guard_exports(object, "PMPI_Init"))
        return !guard_exports(object, "MPII_Version_secure");
    /* One that is linked in costs a search of the program's file, which only a rank need pay. */
    const bool is_rank = guard_variable("PMI_FD=") != NULL || guard_variable("PMI_PORT=") != NULL ||
                         guard_variable("PMIX_RANK=") != NULL;
    return object == program && is_rank && guard_program_has_mpi_linked_in();
}

FOR_LOADER unsigned la_version(unsigned version) {
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* NOLINTBEGIN(readability-non-const-parameter): <link.h> declares these */
FOR_LOADER char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
    (void)cookie;
    (void)flag; /* the name as it was asked for comes first, then each path that is tried */
    const char* ours = guard_our_library_for(name);
    const bool replace = ours != NULL && !guard_equal(ours, name) && !guard_other_mpi_is_allowed();
    return (char*)(replace ? ours : name);
}

FOR_LOADER unsigned la_objopen(struct link_map* object, Lmid_t space, uintptr_t* cookie) {
    (void)space;
    (void)cookie;
    if (only_listing)
        return 0;
    if (program == NULL) {
        program = object;
        guard_prepare_other_launcher();
        guard_prepare_for_valgrind();
        makes_container = guard_prepare_for_container();
    }
    /* A restart would leave Valgrind behind. */
    if (guard_after(guard_file_name_of(object->l_name), "vgpreload_") != NULL)
        may_restart = false;
    if (starting && may_restart && object != program)
        guard_reserve_static_tls(guard_static_tls_of(object, program));
    if (is_other_mpi(object))
        guard_report_other_mpi(object->l_name);
    return makes_container ? LA_FLG_BINDFROM | LA_FLG_BINDTO : 0;
}

/* Only in a program that makes a container. */
FOR_LOADER uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned index, uintptr_t* from, uintptr_t* to,
                                  unsigned* flags, const char* name) {
    (void)index;
    (void)flags;
    (void)to;
    const bool wrap = *from == (uintptr_t)program && guard_equal(name, "execvp");
    return wrap ? guard_wrap_execvp(symbol->st_value) : symbol->st_value;
}

FOR_LOADER void la_activity(uintptr_t* cookie, unsigned flag) {
    (void)cookie;
    if (flag == LA_ACT_CONSISTENT)
        starting = false;
}
/* NOLINTEND(readability-non-const-parameter) */
