#include "launcher/launcher.h"

#include "keys/job_secret.h"

#include <cstdio>
#include <optional>
#include <unistd.h>

namespace {

using mpisecure::Secret;

std::optional<Secret> job_secret;

template <class Step>
bool attempt(const char* what, Step step) {
    try {
        step();
        return true;
    } catch (const std::exception& error) {
        (void)std::fprintf(stderr, "mpich-secure: %s: %s\n", what, error.what());
        return false;
    }
}

} // namespace

bool mpisecure_launcher_is_private(const char* launcher, const char* program) {
    // A site's own wrapper is taken to be ssh, as its user says. These are known not to be.
    const std::string_view path = program != nullptr ? program : "";
    const std::string_view file = path.substr(path.rfind('/') + 1);
    const bool in_clear =
        file == "rsh" || file.ends_with("-rsh") || file == "remsh" || file == "rexec";
    const std::string_view name = launcher;
    return (name == "ssh" && !in_clear) || name == "fork";
}

bool mpisecure_launcher_send_secret(int descriptor) {
    if (!job_secret && !attempt("cannot make a job secret", [] { job_secret = Secret::random(); }))
        return false;
    // A launcher that has exited or closed its input is reported where it is noticed:
    // by Hydra, or by the proxy that gets nothing.
    attempt("the launcher did not take the job secret",
            [=] { mpisecure::write_job_secret(descriptor, *job_secret); });
    return true;
}

void mpisecure_launcher_receive_secret(int descriptor) {
    // A terminal has echoed the secret into the job's output, so it must protect nothing.
    if (isatty(descriptor) != 0) {
        (void)std::fputs("mpich-secure: refusing a job secret that came through a terminal: "
                         "remove -t and RequestTTY from ssh's options\n",
                         stderr);
        return;
    }
    attempt("no job secret came on the proxy's standard input, which the launcher must pass on "
            "(ssh -n does not) and shell start-up files must not read",
            [=] { job_secret = mpisecure::read_job_secret(descriptor, std::chrono::seconds(30)); });
}

int mpisecure_launcher_offer_secret(void) {
    int descriptor = -1;
    if (job_secret)
        attempt("cannot pass the job secret to a rank",
                [&] { descriptor = mpisecure::offer_job_secret(*job_secret); });
    return descriptor;
}

const char* mpisecure_launcher_secret_variable(void) {
    return mpisecure::kSecretVariable;
}
