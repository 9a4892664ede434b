// mpisecure-referee [LIBRARY]: answers the guard (see referee.h) with y or n.
#include "audit/events.h"
#include "base/error.h"
#include "settings/policy.h"

#include <cstdio>
#include <filesystem>
#include <unistd.h>

using namespace mpisecure;

namespace {

constexpr const char* kSetting = "MPIR_CVAR_CH4_SECURE_ALLOW_OTHER_MPI";

struct Ruling {
    bool allowed = false;
    std::string reason;
};

Ruling rule() try {
    const Policy policy = Policy::installed();
    const bool pinned = policy.pinned(*find_setting(kSetting)) != nullptr;
    if (policy.is_on(kSetting))
        return {true, pinned ? "the policy file allows that" : concat(kSetting, " allows that")};
    return {false, concat("Build it again with mpich-secure's mpicc, mpicxx or mpifort. ",
                          pinned ? "The policy file forbids running it in clear"
                                 : concat("To run it in clear, set ", kSetting,
                                          "=yes, or give our mpiexec -allow-other-mpi"))};
} catch (const Error& error) {
    return {false, concat("It cannot be allowed: ", error.what())};
}

void report(const Ruling& ruling, const std::string& library) {
    std::error_code unreadable;
    const std::string program =
        std::filesystem::read_symlink(concat("/proc/", getppid(), "/exe"), unreadable);
    const std::string what =
        concat(unreadable ? "a program" : program, " on ", host_name(),
               library.empty() ? " has another MPI library linked in"
                               : concat(" loads another MPI library, ", library));
    const std::string line =
        ruling.allowed
            ? concat("warning: ", what, ", and its messages are NOT encrypted: ", ruling.reason)
            : concat(what, ", which would not encrypt, so it is stopped. ", ruling.reason);
    (void)std::fprintf(stderr, "mpich-secure: %s\n", line.c_str());
    audit_other_mpi(ruling.allowed, program, library.empty() ? program : library);
}

} // namespace

int main(int count, char** arguments) try {
    const Ruling ruling = rule();
    if (count > 1)
        report(ruling, arguments[1]);
    return std::putchar(ruling.allowed ? 'y' : 'n') == EOF ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const std::exception& error) {
    (void)std::fprintf(stderr, "mpich-secure: %s\n", error.what());
    return EXIT_FAILURE;
}
