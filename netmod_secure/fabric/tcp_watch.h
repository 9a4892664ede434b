#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace mpisecure {

// Notices a cut link under UCX's TCP sockets. Keepalive does not run while data is
// unacknowledged, and the kernel would retransmit for a quarter of an hour. UCX does not
// give out its sockets, so they are known by the listener at one end or the other.
//
// The peer's kernel acknowledges, so a peer that only computes is never silent.
class TcpWatch {
  public:
    struct Silence {
        void* owner; // of a link to that host
        std::string host;
    };

    // Make it before UCX's worker, and call this once that exists.
    void find_listeners();
    // As text, for a peer's add_link.
    [[nodiscard]] std::string listeners() const;

    void add_link(std::string_view listeners, void* owner);
    void remove_link(void* owner);

    // Call six times in each timeout.
    std::optional<Silence> find_silence(std::chrono::seconds timeout);

  private:
    static std::set<std::string> listening_now();
    [[nodiscard]] void* owner_at(const std::string& far) const;

    std::set<std::string> not_ucx_ = listening_now();
    std::set<std::string> own_; // each as "host:port"
    std::map<std::string, void*> remote_;
    std::map<std::string, int> rounds_connecting_;
};

} // namespace mpisecure
