#include "protocol/farewells.h"

#include <utility>

namespace mpisecure {

void Farewells::part_from(Peer& peer) {
    // One that was only ever named to us does not know us, and may have gone.
    const bool acquainted = peer.sealer.next_sequence() != 0 || peer.opener.next_sequence() != 0;
    if (acquainted && !std::exchange(peer.parting, true))
        parting_.push_back(&peer);
}

void Farewells::on_farewell(Peer& peer) {
    expect(peer.foreign && (!peer.heard_farewell || peer.said_farewell),
           "a farewell is out of turn");
    peer.heard_farewell = true;
    part_from(peer);
}

// One that has our farewell may go, and its going can overtake its answer. One that the
// program has disconnected from may end in any way.
bool Farewells::excuse_loss(Peer& peer) {
    if (!peer.foreign || (!peer.said_farewell && (peer.queued != 0 || host_.is_connected_to(peer))))
        return false;
    peer.said_farewell = peer.heard_farewell = true;
    parting_.push_back(&peer); // again, perhaps, which does no harm
    return true;
}

void Farewells::step() {
    std::erase_if(parting_, [this](Peer* peer) { return try_part(*peer); });
}

bool Farewells::try_part(Peer& peer) {
    // An offer may still be accepted, unless the other is leaving too.
    if (!peer.said_farewell && peer.queued == 0 && (peer.offers == 0 || peer.heard_farewell)) {
        outbox_.post_notice(peer, frame::Farewell{});
        peer.said_farewell = true;
    }
    if (!peer.parted() || !peer.departures.empty())
        return false;
    outbox_.disconnect(peer);
    return true;
}

} // namespace mpisecure
