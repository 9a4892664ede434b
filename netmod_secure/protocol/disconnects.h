#pragma once

#include "protocol/outbox.h"

namespace mpisecure {

// How a process parts from those of other worlds, which its own world's shutdown
// does not cover. It says disconnect after all that it has to send, and stays until the
// other has answered in kind, which that one does in any MPI call.
class Disconnects : NonCopyable {
  public:
    Disconnects(Outbox& outbox, Host& host) : outbox_(outbox), host_(host) {}

    void disconnect_from(Peer& peer);
    void on_disconnect(Peer& peer);
    // True if the link to this peer may fail without harm. It then counts as parted.
    [[nodiscard]] bool excuse_loss(Peer& peer);

    [[nodiscard]] bool done() const { return disconnecting_.empty(); }
    // Call between rounds of progress.
    void step();

  private:
    bool try_disconnect(Peer& peer);

    Outbox& outbox_;
    Host& host_;
    std::vector<Peer*> disconnecting_;
};

} // namespace mpisecure
