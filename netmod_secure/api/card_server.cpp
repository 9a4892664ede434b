#include "api/card_server.h"

#include "base/io.h"
#include "base/threads.h"
#include "link/tcp/poll_set.h"
#include "link/tcp/socket.h"

namespace mpisecure {
namespace {

constexpr std::chrono::seconds kTimeForOneFetch(3);
constexpr std::chrono::milliseconds kPauseAfterFailure(100);

// Throws Malformed if asking again would not help.
std::vector<Byte> fetch_from(const tcp::IpAddress& host, std::uint16_t port) {
    const Deadline deadline = deadline_in(kTimeForOneFetch);
    const Descriptor server = tcp::start_connecting(host, port);
    int error = errno;
    if (server) {
        wait_for(server.get(), POLLOUT, deadline);
        socklen_t size = sizeof error;
        checked(getsockopt(server.get(), SOL_SOCKET, SO_ERROR, &error, &size));
    }
    if (error == ECONNREFUSED || error == EAFNOSUPPORT || error == EADDRNOTAVAIL)
        throw Malformed(std::strerror(error));
    if (error != 0)
        fail(std::strerror(error));
    std::vector<Byte> cross_job_card(kMaxCrossJobCardSize);
    cross_job_card.resize(read_up_to(server.get(), cross_job_card, deadline).size());
    return cross_job_card;
}

} // namespace

CardServer::CardServer(std::vector<Byte> cross_job_card, const tcp::Interfaces& interfaces,
                       const TcpOptions& options)
    : cross_job_card_(std::move(cross_job_card)), listeners_(interfaces, options) {
    listeners_.listen();
    server_ = start_thread([this] { serve(); });
}

// Shutting a listener down wakes the thread.
CardServer::~CardServer() {
    stopping_ = true;
    for (const Descriptor& listener : listeners_.sockets())
        shutdown(listener.get(), SHUT_RDWR);
    server_.join();
}

void CardServer::serve() const {
    for (tcp::PollSet events; !stopping_; events.wait()) {
        for (const Descriptor& listener : listeners_.sockets()) {
            if (const Descriptor caller = tcp::accept_from(listener))
                tcp::send_whole(caller, cross_job_card_);
            else if (errno != EAGAIN && !stopping_)
                std::this_thread::sleep_for(kPauseAfterFailure);
            events.add(listener, POLLIN);
        }
    }
}

void fetch_cross_job_card(const tcp::TcpAddress& server, std::chrono::seconds timeout,
                          const std::function<void(ConstBytes)>& take) {
    std::vector<tcp::IpAddress> hosts = server.hosts_to_try(tcp::Interfaces({}));
    expect(!hosts.empty(), "its process has no address that this host can reach");
    std::string causes = "no address gave its card";
    for (const Deadline deadline = deadline_in(timeout); !hosts.empty();) {
        const bool last_round = std::chrono::steady_clock::now() > deadline;
        for (const tcp::IpAddress& host : std::exchange(hosts, {})) {
            try {
                return take(fetch_from(host, server.port));
            } catch (const Error& error) {
                if (last_round || dynamic_cast<const Malformed*>(&error) != nullptr)
                    causes += concat("; ", host.text(server.port), ": ", error.what());
                else
                    hosts.push_back(host);
            }
        }
        if (!hosts.empty())
            std::this_thread::sleep_for(kPauseAfterFailure);
    }
    throw Malformed(causes);
}

} // namespace mpisecure
