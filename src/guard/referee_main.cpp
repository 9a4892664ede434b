// mpisecure-referee [LIBRARY | --launcher]: answers the guard (see referee.h) with y or n.
#include "audit/events.h"
#include "base/error.h"
#include "keys/key_file.h"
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

// Empty if it cannot be known.
std::string asking_program() {
    std::error_code unreadable;
    return std::filesystem::read_symlink(concat("/proc/", getppid(), "/exe"), unreadable);
}

// Under Slurm its ranks have MUNGE, or else our own mpiexec would need a key file too.
bool launcher_must_give_way(const Ruling& ruling) {
    const Settings settings = read_settings(Policy::installed().over(setting_from_environment));
    if (ruling.allowed || std::getenv("SLURM_JOB_ID") != nullptr ||
        access(key_file_path(settings.key_file).c_str(), F_OK) == 0)
        return false;
    (void)std::fprintf(stderr,
                       "mpich-secure: %s is another MPI's launcher, which could give the job no "
                       "secret, so our mpiexec runs in its place\n",
                       asking_program().c_str());
    return true;
}

void report(const Ruling& ruling, const std::string& library) {
    const std::string program = asking_program();
    const std::string what =
        concat(program.empty() ? "a program" : program, " on ", host_name(),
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
    bool answer = ruling.allowed;
    if (count > 1 && std::string_view(arguments[1]) == "--launcher")
        answer = launcher_must_give_way(ruling);
    else if (count > 1)
        report(ruling, arguments[1]);
    return std::putchar(answer ? 'y' : 'n') == EOF ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const std::exception& error) {
    (void)std::fprintf(stderr, "mpich-secure: %s\n", error.what());
    return EXIT_FAILURE;
}
