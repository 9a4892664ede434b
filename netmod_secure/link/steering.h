// UCX_TLS and UCX_NET_DEVICES choose among our own links too, as they do among UCX's transports.
#pragma once

#include <string>
#include <vector>

namespace mpisecure {

// A list with commas between its names. Unset or "all" allows every name, and a leading "^"
// allows all but those listed.
class NameFilter {
  public:
    explicit NameFilter(std::string_view list);

    [[nodiscard]] bool allows_any(std::initializer_list<std::string_view> aliases) const;
    [[nodiscard]] bool excludes() const { return excludes_; }
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  private:
    bool excludes_ = true;
    std::vector<std::string> names_;
};

class Steering {
  public:
    Steering(std::string_view transports, std::string_view devices)
        : transports_(transports), devices_(devices) {}
    static Steering from_environment();

    // By the name that UCX reports, such as "rc_verbs", or by any alias of it.
    [[nodiscard]] bool allows(std::string_view transport) const;
    [[nodiscard]] bool allows_shared_memory() const;
    [[nodiscard]] bool allows_tcp() const { return allows("tcp"); }
    // On an adapter. Connections need datagrams to begin with, so they bring those along.
    [[nodiscard]] bool allows_connections() const {
        return allows("rc_verbs") || allows("rc_mlx5");
    }
    [[nodiscard]] bool allows_connectionless() const;
    [[nodiscard]] bool allows_rdma() const {
        return allows_connections() || allows_connectionless();
    }
    [[nodiscard]] const NameFilter& devices() const { return devices_; }

  private:
    NameFilter transports_;
    NameFilter devices_;
};

} // namespace mpisecure
