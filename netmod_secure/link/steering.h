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

    [[nodiscard]] bool allows_shared_memory() const;
    [[nodiscard]] bool allows_tcp() const { return transports_.allows_any({"tcp"}); }
    [[nodiscard]] const NameFilter& devices() const { return devices_; }

    // A value for UCX_TLS that allows what the user's does, but only on RDMA adapters. Empty if
    // that is nothing.
    [[nodiscard]] std::string rdma_transports() const;

  private:
    NameFilter transports_;
    NameFilter devices_;
};

// For a name that UCX_TLS takes, or that UCX reports.
bool is_rdma_transport(std::string_view name);

} // namespace mpisecure
