#include "launcher/connections.h"

#include "audit/events.h"
#include "base/io.h"
#include "base/silence_watch.h"
#include "launcher/launcher.h"
#include "launcher/link_watch.h"

#include <cstdio>
#include <poll.h>
#include <sys/stat.h>

namespace mpisecure {
namespace {

struct Connection {
    ino_t socket; // Hydra closes descriptors without telling us, and numbers are reused
    std::unique_ptr<ControlStream> stream;
    std::string peer;
    bool must_stay_open;
};

// Never destroyed: a forked child that exits has no keys to wipe.
std::map<int, Connection>& connections() {
    static auto* all = new std::map<int, Connection>;
    return *all;
}

// A signal handler writes to a pipe through here, so only a socket is looked up.
Connection* connection_on(int descriptor) {
    struct stat about {};
    if (fstat(descriptor, &about) != 0 || !S_ISSOCK(about.st_mode))
        return nullptr;
    const auto found = connections().find(descriptor);
    return found != connections().end() && found->second.socket == about.st_ino ? &found->second
                                                                                : nullptr;
}

std::size_t read_sealed(int socket, Connection& connection, Bytes output) {
    ControlStream& stream = *connection.stream;
    while (stream.readable().empty()) {
        const Bytes wanted = stream.wanted();
        // Hydra reads once a command has begun to arrive, so only an outage delays the rest.
        wait_for(socket, POLLIN, deadline_in(SilenceWatch::limit(stream.timeout())));
        const ssize_t got = checked(TEMP_FAILURE_RETRY(read(socket, wanted.data(), wanted.size())));
        if (got == 0) {
            if (connection.must_stay_open)
                fail("it was killed, or its host has stopped answering");
            return 0;
        }
        stream.count_arrived(static_cast<std::size_t>(got));
    }
    return stream.take(output);
}

// Hydra takes any failure for a closed connection, and ends the job.
template <class Transfer>
ssize_t report_failure(const Connection& connection, Transfer transfer) noexcept {
    std::size_t size = 0;
    const bool done = attempt([&] {
        try {
            size = transfer();
        } catch (const Malformed& reason) {
            fail("authentication failed for a record from ", connection.peer, ": ", reason.what());
        } catch (const Error& error) {
            fail("lost the connection to ", connection.peer, ": ", error.what());
        }
    });
    errno = ECONNRESET;
    return done ? static_cast<ssize_t>(size) : -1;
}

} // namespace

void seal_socket(int socket, std::unique_ptr<ControlStream> stream, std::string peer,
                 bool must_stay_open) {
    struct stat about {};
    checked(fstat(socket, &about));
    if (!S_ISSOCK(about.st_mode))
        fail("the control connection is not a socket");
    watch_link(socket, stream->timeout());
    connections()[socket] = {about.st_ino, std::move(stream), std::move(peer), must_stay_open};
}

void complain(const std::string& message) {
    (void)std::fprintf(stderr, "mpich-secure: %s on %s: %s\n", program_invocation_short_name,
                       host_name().c_str(), message.c_str());
    audit_if_authentication_failed(message);
}

} // namespace mpisecure

using namespace mpisecure;

void mpisecure_launcher_report_lone_start(void) {
    attempt([] {
        fail("a rank waits in MPI_Init or MPI_Session_init for one that has already ended. "
             "Starting MPI takes every rank of the job");
    });
}

ssize_t mpisecure_launcher_read(int descriptor, void* buffer, size_t size) {
    Connection* connection = connection_on(descriptor);
    if (connection == nullptr)
        return read(descriptor, buffer, size);
    return report_failure(*connection, [&] {
        return read_sealed(descriptor, *connection, {static_cast<Byte*>(buffer), size});
    });
}

ssize_t mpisecure_launcher_write(int descriptor, const void* buffer, size_t size) {
    const Connection* connection = connection_on(descriptor);
    if (connection == nullptr)
        return write(descriptor, buffer, size);
    return report_failure(*connection, [&] {
        const ConstBytes piece = bytes_at(buffer, std::min(size, ControlStream::kMaxPiece));
        send_all(descriptor, connection->stream->seal(piece));
        return piece.size();
    });
}
