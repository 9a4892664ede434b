#include "launcher/mpiexec/singleton.h"

#include "base/text.h"
#include "base/unix_socket.h"
#include "keys/job_secret.h"
#include "launcher/mpiexec/launch.h"

#include <fcntl.h>
#include <filesystem>
#include <poll.h>

namespace mpisecure {
namespace {

constexpr const char* kStandInOption = "-singleton-rank";
int socket_to_singleton = -1;

[[noreturn]] void stand_in_for_singleton(int socket) {
    const int pmi = whole_number("PMI_FD", variable("PMI_FD"), 0);
    send_descriptor(socket, pmi);
    close(pmi);
    Byte nothing = 0;
    (void)!TEMP_FAILURE_RETRY(read(socket, &nothing, 1));
    _exit(EXIT_SUCCESS);
}

} // namespace

std::optional<Words> words_for_singleton(const Words& words) {
    if (words.size() == 2 && words[0] == kStandInOption)
        stand_in_for_singleton(whole_number(kStandInOption, words[1], 0));
    if (words != Words{"-singleton"})
        return std::nullopt;
    socket_to_singleton = checked(dup(STDIN_FILENO));
    checked(dup2(Descriptor(checked(open("/dev/null", O_RDONLY))).get(), STDIN_FILENO));
    wait_for(socket_to_singleton, POLLIN, Deadline::max()); // the program may be stopped
    adopt_job_secret(read_job_secret(socket_to_singleton, std::chrono::minutes(1)));
    // Only a proxy that mpiexec forks inherits the socket, and only ssh can carry this secret.
    unsetenv("HYDRA_LAUNCHER_AUTOFORK");
    return Words{"-launcher",
                 "ssh",
                 "-n",
                 "1",
                 std::filesystem::read_symlink("/proc/self/exe"),
                 kStandInOption,
                 concat(socket_to_singleton)};
}

bool serves_singleton() {
    return socket_to_singleton >= 0;
}

void note_stand_in_launched() {
    if (serves_singleton())
        fcntl(socket_to_singleton, F_SETFD, FD_CLOEXEC);
}

void tell_singleton_of_failure(int status) {
    const auto byte = static_cast<Byte>(status);
    if (serves_singleton())
        send(socket_to_singleton, &byte, 1, MSG_NOSIGNAL);
}

} // namespace mpisecure
