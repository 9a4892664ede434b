// Separate jobs share no process manager, so a port's card is fetched over TCP. A card
// is no secret, and whoever fetches one checks it.
#pragma once

#include "base/non_copyable.h"
#include "link/tcp/listening_sockets.h"

#include <atomic>
#include <thread>

namespace mpisecure {

// Gives the cross-job card to whoever connects, and reads nothing.
class CardServer : NonCopyable {
  public:
    // It listens as the TCP link would, on a port of its own.
    CardServer(std::vector<Byte> cross_job_card, const tcp::Interfaces& interfaces,
               const TcpOptions& options);
    ~CardServer();

    [[nodiscard]] const tcp::TcpAddress& address() const { return listeners_.address(); }

  private:
    void serve() const;

    std::vector<Byte> cross_job_card_;
    tcp::ListeningSockets listeners_;
    std::atomic<bool> stopping_ = false;
    std::thread server_;
};

// Asks the server's addresses in turn, until `take` accepts what one has sent. `take` refuses by
// throwing Malformed. An address that the network does not lead to is tried again until the
// timeout. Throws Malformed, with the cause for each address, if none gives the card.
void fetch_cross_job_card(const tcp::TcpAddress& server, std::chrono::seconds timeout,
                          const std::function<void(ConstBytes)>& take);

} // namespace mpisecure
