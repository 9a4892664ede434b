// A job secret inside a MUNGE credential that only its user can open. See doc/protocol.md.
#pragma once

#include "crypto/secret.h"

#include <chrono>
#include <optional>
#include <string>

namespace mpisecure {

class Munge {
  public:
    enum class Expiry { enforced, ignored };

    // The daemon that Slurm uses on this host, or else nothing and the reason. Whether it
    // answers does not count, or a user who kept it busy could choose another's source of keys.
    static std::optional<Munge> find(std::string& why_not);

    // A daemon that does not answer is asked again for this long: all of a host's ranks call
    // it at once.
    explicit Munge(std::string socket, std::chrono::seconds patience = std::chrono::seconds(20))
        : socket_(std::move(socket)), patience_(patience) {}

    [[nodiscard]] const std::string& socket() const { return socket_; }

    // Our user, as the daemon sees it. In a container, geteuid may differ.
    [[nodiscard]] std::uint32_t user() const;

    // A credential, in hexadecimal. `job` is what it is for.
    [[nodiscard]] std::string seal(const Secret& secret, std::string_view job) const;

    // Throws Malformed unless our own user made it, for that user alone and for this job.
    [[nodiscard]] Secret open(std::string_view credential, std::string_view job,
                              Expiry expiry) const;

  private:
    std::string socket_;
    std::chrono::seconds patience_;
};

} // namespace mpisecure
