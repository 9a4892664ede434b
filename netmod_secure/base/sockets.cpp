#include "base/sockets.h"

#include <algorithm>
#include <array>
#include <netdb.h>
#include <netinet/tcp.h>

namespace mpisecure {

std::string host_of(const sockaddr_storage& address) {
    std::array<char, NI_MAXHOST> host{};
    const bool named = address.ss_family != AF_UNIX &&
                       getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address,
                                   host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0;
    return named ? host.data() : "this host";
}

std::string host_at_other_end(int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
    return host_of(address);
}

bool keep_alive(int socket, std::chrono::seconds patience, int probes) {
    auto set = [socket](int level, int option, long value) {
        const int bounded = static_cast<int>(std::clamp(value, 1L, 32767L));
        return setsockopt(socket, level, option, &bounded, sizeof bounded) == 0;
    };
    return set(IPPROTO_TCP, TCP_KEEPIDLE, patience.count() / 3) &&
           set(IPPROTO_TCP, TCP_KEEPINTVL, patience.count() / 6) &&
           set(IPPROTO_TCP, TCP_KEEPCNT, probes) && set(SOL_SOCKET, SO_KEEPALIVE, 1);
}

// A receiver that has no room is asked less and less often, but does answer each time.
bool is_silent(int socket, std::chrono::seconds patience) {
    using std::chrono::milliseconds;
    tcp_info info{};
    socklen_t size = sizeof info;
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
    const bool unanswered =
        info.tcpi_probes >= 2 ||
        (info.tcpi_retransmits >= 2 && info.tcpi_last_data_sent < info.tcpi_last_ack_recv);
    return unanswered && milliseconds(info.tcpi_last_ack_recv) >= milliseconds(patience) * 5 / 6;
}

} // namespace mpisecure
