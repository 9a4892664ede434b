#include "base/sockets.h"

#include <array>
#include <netdb.h>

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

} // namespace mpisecure
