#include "launcher/dial.h"

#include "base/io.h"
#include "launcher/words.h"

#include <memory>
#include <netdb.h>
#include <netinet/tcp.h>
#include <thread>

namespace mpisecure {
namespace {

constexpr std::chrono::milliseconds kPauseInOutage{500};
constexpr std::chrono::seconds kPauseAfterRefusal{10}; // Hydra's, for HYDRA_PROXY_RETRY_COUNT

struct Attempt {
    // From the most hopeful down.
    enum class Outcome : std::uint8_t { connected, outage, refused, hopeless };
    Outcome outcome;
    std::string cause;
    Descriptor socket;
};

Attempt::Outcome outcome_of(int error) {
    switch (error) {
    case ECONNREFUSED:
        return Attempt::Outcome::refused;
    case ETIMEDOUT:
    case EHOSTUNREACH:
    case EHOSTDOWN:
    case ENETUNREACH:
    case ENETDOWN:
    case EINTR:
        return Attempt::Outcome::outage;
    default:
        return Attempt::Outcome::hopeless;
    }
}

Attempt try_address(const addrinfo& address) {
    Descriptor socket(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket)
        return {Attempt::Outcome::hopeless, std::strerror(errno), Descriptor()};
    const int one = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
    // An attempt then takes a few seconds at most, and TCP's backoff never grows long.
    setsockopt(socket.get(), IPPROTO_TCP, TCP_SYNCNT, &one, sizeof one);
    if (connect(socket.get(), address.ai_addr, address.ai_addrlen) != 0)
        return {outcome_of(errno), std::strerror(errno), Descriptor()};
    return {Attempt::Outcome::connected, "", std::move(socket)};
}

// The most hopeful outcome of any of mpiexec's names and addresses.
Attempt try_once(const mpisecure_mpiexec_address& mpiexec) {
    Attempt best{Attempt::Outcome::hopeless, "it has no address", Descriptor()};
    auto consider = [&best](Attempt attempt) {
        if (attempt.outcome < best.outcome || best.outcome == Attempt::Outcome::hopeless)
            best = std::move(attempt);
    };
    addrinfo wanted{};
    wanted.ai_socktype = SOCK_STREAM;
    for (const std::string& host : split_words(mpiexec.host, ",")) {
        addrinfo* found = nullptr;
        if (const int error =
                getaddrinfo(host.c_str(), concat(mpiexec.port).c_str(), &wanted, &found)) {
            consider({error == EAI_AGAIN ? Attempt::Outcome::outage : Attempt::Outcome::hopeless,
                      gai_strerror(error), Descriptor()});
            continue;
        }
        const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
        for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
            consider(try_address(*address));
            if (best.outcome == Attempt::Outcome::connected)
                return best;
        }
    }
    return best;
}

} // namespace

Descriptor dial(const mpisecure_mpiexec_address& mpiexec, std::chrono::seconds timeout) {
    const Deadline deadline = deadline_in(timeout);
    for (int retries = mpiexec.retries;;) {
        // Only an attempt that began after the timeout shows that the outage was longer.
        const bool in_time = std::chrono::steady_clock::now() < deadline;
        Attempt attempt = try_once(mpiexec);
        if (attempt.outcome == Attempt::Outcome::connected)
            return std::move(attempt.socket);
        if (attempt.outcome == Attempt::Outcome::outage && in_time)
            std::this_thread::sleep_for(kPauseInOutage);
        else if (attempt.outcome != Attempt::Outcome::hopeless && retries-- > 0)
            std::this_thread::sleep_for(kPauseAfterRefusal);
        else
            fail("unable to connect to mpiexec on ", mpiexec.host, " at port ", mpiexec.port, ": ",
                 attempt.cause, ". Check for firewalls, or name another address with -localhost");
    }
}

} // namespace mpisecure
