// The receiver's half of the adaptive eager limit. EagerLimits is the sender's.
#pragma once

#include "protocol/send/sender.h"

namespace mpisecure {

// Lends one budget to the senders that ask. A grant is only a promise: memory is taken when
// a message comes before its receive. What a message spent is granted again once it is received.
class Grants : NonCopyable {
  public:
    Grants(std::size_t budget, Sender& sender, Counters& counters)
        : budget_(budget), sender_(sender), lent_(counters.granted_bytes) {}

    // These three throw Malformed if the peer breaks the protocol.
    void on_limit_request(Peer& peer, const frame::LimitRequest& request);
    void on_release(Peer& peer);
    static void spend(Peer& peer, std::uint32_t size);

    void renew(Peer& peer, std::uint32_t size);

  private:
    void give(Peer& peer, const frame::Grant& grant);
    void take_back(Peer& peer, std::uint32_t bytes);
    void recall_from_idle();

    std::size_t budget_;
    Sender& sender_;
    Level& lent_;
    std::vector<Peer*> holders_;
};

} // namespace mpisecure
