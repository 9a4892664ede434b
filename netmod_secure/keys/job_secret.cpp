#include "keys/job_secret.h"

#include <cerrno>
#include <charconv>
#include <csignal>
#include <optional>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

namespace mpisecure {
namespace {

using Clock = std::chrono::steady_clock;

// Precedes the secret, so that other data on the descriptor never becomes a key.
constexpr std::string_view kMarker = "mpich-secure job secret 1\n";
using Marker = std::array<Byte, kMarker.size()>;

void read_exactly(int descriptor, Bytes output, Clock::time_point deadline) {
    while (!output.empty()) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
        pollfd wanted{descriptor, POLLIN, 0};
        const int ready = poll(&wanted, 1, std::max(0, static_cast<int>(left.count())));
        if (ready == 0)
            fail("nothing arrived in time");
        const ssize_t got = ready < 0 ? -1 : read(descriptor, output.data(), output.size());
        if (got == 0)
            fail("the input ended first");
        if (got > 0)
            output = output.subspan(static_cast<std::size_t>(got));
        else if (errno != EINTR && errno != EAGAIN)
            fail(std::strerror(errno));
    }
}

// The variable can outlive its descriptor, as in a rank's child, and the number may
// then belong to the program. So look before reading or closing anything.
std::optional<int> offered_descriptor() {
    const char* value = std::getenv(kSecretVariable);
    int descriptor = -1;
    if (value != nullptr)
        std::from_chars(value, value + std::strlen(value), descriptor);
    Marker marker{};
    if (descriptor < 0 ||
        recv(descriptor, marker.data(), marker.size(), MSG_PEEK | MSG_DONTWAIT) < 0 ||
        !std::ranges::equal(marker, bytes_of(kMarker)))
        return std::nullopt;
    return descriptor;
}

} // namespace

void write_job_secret(int descriptor, const Secret& secret) {
    // Far less than PIPE_BUF, so it is written whole or not at all.
    const std::array<iovec, 2> parts = {{{const_cast<char*>(kMarker.data()), kMarker.size()},
                                         {const_cast<Byte*>(secret.view().data()), kKeySize}}};
    struct sigaction ignore {};
    struct sigaction previous {};
    ignore.sa_handler = SIG_IGN;
    sigaction(SIGPIPE, &ignore, &previous);
    const ssize_t written = TEMP_FAILURE_RETRY(writev(descriptor, parts.data(), parts.size()));
    const int cause = errno;
    sigaction(SIGPIPE, &previous, nullptr);
    if (written < 0)
        fail(std::strerror(cause));
}

Secret read_job_secret(int descriptor, std::chrono::milliseconds patience) {
    const auto deadline = Clock::now() + patience;
    Marker marker{};
    read_exactly(descriptor, marker, deadline);
    if (!std::ranges::equal(marker, bytes_of(kMarker)))
        fail("something else arrived");
    Secret secret;
    read_exactly(descriptor, secret.writable(), deadline);
    return secret;
}

// A socket, because a pipe can be opened again through /proc.
int offer_job_secret(const Secret& secret) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0)
        fail(std::strerror(errno));
    write_job_secret(ends[0], secret);
    close(ends[0]);
    return ends[1];
}

Secret claim_job_secret(std::uint32_t job_size) {
    if (const auto descriptor = offered_descriptor()) {
        Secret secret = read_job_secret(*descriptor, {});
        close(*descriptor);
        return secret;
    }
    if (job_size > 1)
        fail("this job has ", job_size,
             " ranks but no job secret, and nothing is sent in clear. Start it with "
             "mpich-secure's mpiexec (module load mpich-secure), on one host or with "
             "-launcher ssh. A script between mpiexec and the program must keep the variable ",
             kSecretVariable, " and leave the descriptor that it names open");
    return Secret::random();
}

} // namespace mpisecure
