#include "api/card_server.h"

#include "base/threads.h"
#include "keys/card.h"

#include <ifaddrs.h>
#include <net/if.h>

namespace mpisecure {
namespace {

sockaddr_in socket_address(in_addr host, std::uint16_t tcp_port) {
    return {AF_INET, htons(tcp_port), host, {}};
}

} // namespace

CardServer::CardServer(std::vector<Byte> cross_job_card)
    : cross_job_card_(std::move(cross_job_card)),
      listener_(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    checked(listen(listener_.get(), SOMAXCONN)); // on a port of the kernel's choice
    checked(getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size));
    tcp_port_ = ntohs(address.sin_port);
    server_ = start_thread([this] { serve(); });
}

CardServer::~CardServer() {
    shutdown(listener_.get(), SHUT_RDWR);
    server_.join();
}

void CardServer::serve() const {
    for (;;) {
        const Descriptor caller(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (caller)
            send(caller.get(), cross_job_card_.data(), cross_job_card_.size(),
                 MSG_DONTWAIT | MSG_NOSIGNAL);
        else if (errno == EINVAL) // it has been shut down
            return;
        else
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

std::vector<in_addr> own_addresses(const std::vector<std::string>& transports) {
    ifaddrs* first = nullptr;
    checked(getifaddrs(&first));
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> devices(first, freeifaddrs);
    std::vector<in_addr> all;
    std::vector<in_addr> used;
    for (const unsigned loopback : {0U, unsigned{IFF_LOOPBACK}}) {
        for (const ifaddrs* device = first; device != nullptr; device = device->ifa_next) {
            if (device->ifa_addr == nullptr || device->ifa_addr->sa_family != AF_INET ||
                (device->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != (IFF_UP | loopback))
                continue;
            all.push_back(reinterpret_cast<const sockaddr_in*>(device->ifa_addr)->sin_addr);
            if (std::ranges::count(transports, concat("tcp/", device->ifa_name)) != 0)
                used.push_back(all.back());
        }
    }
    return used.empty() ? all : used;
}

std::vector<Byte> fetch_cross_job_card(in_addr host, std::uint16_t tcp_port) {
    const Deadline deadline = deadline_in(std::chrono::seconds(4));
    const Descriptor server(
        checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)));
    const sockaddr_in address = socket_address(host, tcp_port);
    // A connection that fails later fails the read.
    if (connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
        errno != EINPROGRESS)
        fail(std::strerror(errno));
    std::vector<Byte> cross_job_card(kMaxCrossJobCardSize);
    cross_job_card.resize(read_up_to(server.get(), cross_job_card, deadline).size());
    return cross_job_card;
}

} // namespace mpisecure
