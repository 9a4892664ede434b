#include "link/tcp/probe_port.h"

#include "net/listening_sockets.h"
#include "net/socket.h"

#include <map>
#include <poll.h>

namespace mpisecure {
namespace tcp {
namespace {

constexpr std::size_t kMostHostsProbed = 4;
constexpr int kMostAnswersAtOnce = 256;

class TcpProbe final : public Probe {
  public:
    TcpProbe(const std::vector<net::IpAddress>& hosts, std::uint16_t port) {
        for (const net::IpAddress& host : hosts) {
            if (port != 0)
                start(host, port);
            // A process that is stopped for long lets its queue of connections fill, and then its
            // port is silent. Port 0 is always refused, which shows that the host is up.
            start(host, 0);
        }
        if (hosts.empty())
            best_ = Liveness::away;
    }

    Liveness answer() override {
        for (const auto& [socket, port] : attempts_) {
            pollfd ready{socket.get(), POLLOUT, 0};
            Byte sign{};
            if (poll(&ready, 1, 0) != 1)
                continue;
            const ssize_t got = recv(socket.get(), &sign, 1, 0);
            if (got == 1)
                best_ = Liveness::polling;
            else
                note(got == 0 ? EAGAIN : errno, port);
        }
        return best_ == Liveness::silent && host_is_up_ ? Liveness::away : best_;
    }

  private:
    void start(const net::IpAddress& host, std::uint16_t port) {
        if (Descriptor socket = net::start_connecting(host, port))
            attempts_.emplace_back(std::move(socket), port);
        else
            note(errno, port);
    }

    // Only an error of the network says anything against the peer. Lack of descriptors does not.
    void note(int error, std::uint16_t port) {
        if (error == ECONNREFUSED && port == 0)
            host_is_up_ = true;
        else if (error == ECONNREFUSED)
            best_ = std::max(best_, Liveness::gone);
        else if (error != EHOSTUNREACH && error != ENETUNREACH && error != ETIMEDOUT)
            best_ = std::max(best_, Liveness::away);
    }

    std::vector<std::pair<Descriptor, std::uint16_t>> attempts_;
    Liveness best_ = Liveness::silent;
    bool host_is_up_ = false;
};

class TcpProbePort final : public ProbePort {
  public:
    TcpProbePort(const TcpOptions& options, std::size_t ranks_on_host)
        : interfaces_(options.interfaces), address_{interfaces_.namespace_id(), 0,
                                                    interfaces_.chosen()} {
        const std::size_t ports = std::size_t{options.ports.second} + 1 - options.ports.first;
        if (address_.hosts.empty() || (options.ports.first != 0 && ports < 2 * ranks_on_host))
            return;
        address_ = listeners_.emplace(interfaces_, options).address();
        if (address_.port != 0)
            listeners_->listen();
    }

    [[nodiscard]] std::vector<Byte> address() const override { return address_.encode(); }

    void answer_probes() override {
        if (!listeners_)
            return;
        for (const Descriptor& listener : listeners_->sockets()) {
            for (int answers = 0; answers < kMostAnswersAtOnce; ++answers) {
                const Descriptor asker = net::accept_from(listener);
                if (!asker)
                    break;
                net::send_whole(asker, bytes_of("!"));
            }
        }
    }

    // The ranks of a host differ only in their ports.
    ProbeTarget target_at(ConstBytes address) override {
        net::TcpAddress peer = net::TcpAddress::decode(address);
        const std::uint16_t port = std::exchange(peer.port, 0);
        const auto [known, is_new] = numbers_.try_emplace(peer.encode(), hosts_.size());
        if (is_new)
            hosts_.push_back(std::move(peer));
        return {known->second, port};
    }

    std::unique_ptr<Probe> probe(ProbeTarget target) override {
        std::vector<net::IpAddress> hosts = hosts_.at(target.host).hosts_to_try(interfaces_);
        hosts.resize(std::min(hosts.size(), kMostHostsProbed));
        return std::make_unique<TcpProbe>(hosts, target.port);
    }

  private:
    net::Interfaces interfaces_;
    net::TcpAddress address_;
    std::optional<net::ListeningSockets> listeners_;
    std::vector<net::TcpAddress> hosts_;
    std::map<std::vector<Byte>, std::uint32_t> numbers_; // of those, by their encoding
};

} // namespace
} // namespace tcp

std::unique_ptr<ProbePort> make_tcp_probe_port(const TcpOptions& options,
                                               std::size_t ranks_on_host) {
    return std::make_unique<tcp::TcpProbePort>(options, ranks_on_host);
}

} // namespace mpisecure
