#include "fabric/tcp_watch.h"

#include "base/sockets.h"
#include "base/text.h"

#include <filesystem>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <utility>
#include <vector>

namespace mpisecure {
namespace {

struct TcpSocket {
    int descriptor;
    tcp_info info;
};

std::vector<TcpSocket> tcp_sockets() {
    std::vector<TcpSocket> sockets;
    std::error_code no_proc;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", no_proc)) {
        TcpSocket socket{std::stoi(entry.path().filename()), {}};
        socklen_t size = sizeof socket.info;
        if (getsockopt(socket.descriptor, IPPROTO_TCP, TCP_INFO, &socket.info, &size) == 0)
            sockets.push_back(socket);
    }
    return sockets;
}

std::string text_of(const sockaddr_storage& address) {
    static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
    return concat(host_of(address), ":",
                  ntohs(reinterpret_cast<const sockaddr_in*>(&address)->sin_port));
}

std::string near_end(int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
    return text_of(address);
}

// Unlike getpeername, this works while connecting. It wants the exact size.
std::string far_end(int socket) {
    sockaddr_storage address{};
    for (socklen_t size : {socklen_t{sizeof(sockaddr_in6)}, socklen_t{sizeof(sockaddr_in)}})
        if (getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &address, &size) == 0)
            break;
    return text_of(address);
}

} // namespace

std::set<std::string> TcpWatch::listening_now() {
    std::set<std::string> ends;
    for (const TcpSocket& socket : tcp_sockets())
        if (socket.info.tcpi_state == TCP_LISTEN)
            ends.insert(near_end(socket.descriptor));
    return ends;
}

void TcpWatch::find_listeners() {
    own_ = listening_now();
    std::erase_if(own_, [this](const std::string& end) { return not_ucx_.contains(end); });
}

std::string TcpWatch::listeners() const {
    std::string text;
    for (const std::string& end : own_)
        text += (text.empty() ? "" : " ") + end;
    return text;
}

void TcpWatch::add_link(std::string_view listeners, void* owner) {
    while (!listeners.empty())
        remote_[std::string(take_until(listeners, ' '))] = owner;
}

void TcpWatch::remove_link(void* owner) {
    std::erase_if(remote_, [owner](const auto& entry) { return entry.second == owner; });
}

std::optional<TcpWatch::Silence> TcpWatch::find_silence(std::chrono::seconds timeout) {
    if (own_.empty())
        return std::nullopt;
    auto earlier_rounds = std::exchange(rounds_connecting_, {});
    for (const TcpSocket& socket : tcp_sockets()) {
        const std::string far = far_end(socket.descriptor);
        void* owner = owner_at(far);
        bool silent = false;
        if (owner == nullptr) // the program's own, or a stray's
            continue;
        if (socket.info.tcpi_state == TCP_SYN_SENT && remote_.contains(far)) {
            silent = (rounds_connecting_[far] = earlier_rounds[far] + 1) == 6;
        } else if (socket.info.tcpi_state == TCP_ESTABLISHED &&
                   (remote_.contains(far) || own_.contains(near_end(socket.descriptor)))) {
            // So many probes that we give up first: UCX would drop an accepted socket silently.
            keep_alive(socket.descriptor, timeout, 100);
            silent = is_silent(socket.descriptor, timeout);
        }
        if (silent)
            return Silence{owner, far.substr(0, far.rfind(':'))};
    }
    return std::nullopt;
}

// An accepted socket does not say which of its host's ranks it leads to.
void* TcpWatch::owner_at(const std::string& far) const {
    const std::string host = far.substr(0, far.rfind(':') + 1);
    const auto link = remote_.lower_bound(remote_.contains(far) ? far : host);
    return link != remote_.end() && link->first.starts_with(host) ? link->second : nullptr;
}

} // namespace mpisecure
