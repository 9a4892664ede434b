#pragma once

#include "channel/opener.h"
#include "channel/sealer.h"
#include "protocol/ending/peer_state.h"
#include "protocol/flow/peer_state.h"
#include "protocol/receive/peer_state.h"
#include "protocol/send/peer_state.h"

namespace mpisecure {

// What PeerTable keeps of a peer's card.
class KnownCard {
  public:
    explicit KnownCard(Card card)
        : fingerprint_(card.authenticator()), card_(std::make_unique<Card>(std::move(card))) {}

  private:
    friend class PeerTable;
    Digest fingerprint_;
    std::unique_ptr<Card> card_; // see PeerTable::card_of
};

// Everything about one other process, made at first contact and kept to the end, so that its
// counters never restart. Each part's state is private to it and to the one class that runs it.
struct Peer : NonCopyable {
    Peer(Card peer_card, PairKeys keys, Provider& provider, ProcessId self, RekeyLimits limits)
        : id(peer_card.id()), foreign(id.world != self.world), card(std::move(peer_card)),
          sealer(provider, std::move(keys.sending), self, limits),
          opener(provider, std::move(keys.receiving)), send(*this) {}

    const ProcessId id;
    const bool foreign; // of another world, as after MPI_Comm_spawn
    KnownCard card;

    Sealer sealer;
    Opener opener;
    PeerLink link;
    SendSide send;
    ReceiveSide receive;

    SendFlow send_flow;
    ReceiveFlow receive_flow;
    EagerLimitRequest limit_request;
    EagerGrant grant;

    Connection connection;
};

inline std::string name_of(ProcessId id, bool foreign) {
    return concat("rank ", id.rank, foreign ? " of a connected job" : "");
}

inline std::string name_of(const Peer& peer) {
    return name_of(peer.id, peer.foreign);
}

} // namespace mpisecure
