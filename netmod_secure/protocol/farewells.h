#pragma once

#include "protocol/outbox.h"

namespace mpisecure {

// How a process parts from those of other worlds, which its own world's shutdown
// does not cover. It says farewell after all that it has to send, and stays until the
// other has answered in kind, which that one does in any MPI call.
class Farewells : Pinned {
  public:
    Farewells(Outbox& outbox, Host& host) : outbox_(outbox), host_(host) {}

    void part_from(Peer& peer);
    void on_farewell(Peer& peer);
    // True if the link to this peer may fail without harm. It then counts as parted.
    [[nodiscard]] bool excuse_loss(Peer& peer);

    [[nodiscard]] bool done() const { return parting_.empty(); }
    // Call between rounds of progress.
    void step();

  private:
    bool try_part(Peer& peer);

    Outbox& outbox_;
    Host& host_;
    std::vector<Peer*> parting_;
};

} // namespace mpisecure
