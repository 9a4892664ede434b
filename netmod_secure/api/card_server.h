// Separate jobs share no process manager, so a port's card is fetched over TCP. A card
// is no secret, and whoever fetches one checks it.
#pragma once

#include "base/io.h"
#include "base/non_copyable.h"

#include <netinet/in.h>
#include <thread>
#include <vector>

namespace mpisecure {

// Gives the cross-job card to whoever connects, and reads nothing.
class CardServer : NonCopyable {
  public:
    explicit CardServer(std::vector<Byte> cross_job_card);
    ~CardServer();

    [[nodiscard]] std::uint16_t tcp_port() const { return tcp_port_; }

  private:
    void serve() const;

    std::vector<Byte> cross_job_card_;
    Descriptor listener_;
    std::uint16_t tcp_port_ = 0;
    std::thread server_;
};

// Those of the devices among UCX's transports, else all; the loopback device last.
std::vector<in_addr> own_addresses(const std::vector<std::string>& transports);

// Fails with the cause, within a few seconds.
std::vector<Byte> fetch_cross_job_card(in_addr host, std::uint16_t tcp_port);

} // namespace mpisecure
