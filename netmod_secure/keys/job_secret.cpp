#include "keys/job_secret.h"

#include "base/io.h"

#include <cerrno>
#include <charconv>
#include <csignal>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

namespace mpisecure {
namespace {

// Precedes the secret, so that other data on the descriptor never becomes a key.
constexpr std::string_view kMarker = "mpich-secure job secret 1\n";
using Marker = std::array<Byte, kMarker.size()>;

} // namespace

// The variable can outlive its descriptor, as in a rank's child, and the number may
// then belong to the program. So look before reading or closing anything.
Descriptor find_offered_secret() {
    const char* value = std::getenv(kSecretVariable);
    int descriptor = -1;
    if (value != nullptr)
        std::from_chars(value, value + std::strlen(value), descriptor);
    Marker marker{};
    if (descriptor < 0 ||
        recv(descriptor, marker.data(), marker.size(), MSG_PEEK | MSG_DONTWAIT) < 0 ||
        !std::ranges::equal(marker, bytes_of(kMarker)))
        return Descriptor();
    return Descriptor(descriptor);
}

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
    const auto deadline = deadline_in(patience);
    Marker marker{};
    read_exactly(descriptor, marker, deadline);
    if (!std::ranges::equal(marker, bytes_of(kMarker)))
        fail("something else arrived");
    Secret secret;
    read_exactly(descriptor, secret.writable(), deadline);
    return secret;
}

// A socket, because a pipe can be opened again through /proc.
SecretOffer offer_job_secret(const Secret& secret) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()));
    SecretOffer offer{Descriptor(ends[0]), Descriptor(ends[1])};
    checked(fcntl(offer.kept.get(), F_SETFD, FD_CLOEXEC));
    write_job_secret(offer.kept.get(), secret);
    return offer;
}

} // namespace mpisecure
