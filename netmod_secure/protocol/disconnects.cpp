#include "protocol/disconnects.h"

#include <utility>

namespace mpisecure {

void Disconnects::disconnect_from(Peer& peer) {
    // One that was only ever named to us does not know us, and may have gone.
    const bool acquainted = peer.sealer.next_sequence() != 0 || peer.opener.next_sequence() != 0;
    if (acquainted && !std::exchange(peer.disconnecting, true))
        disconnecting_.push_back(&peer);
}

void Disconnects::on_disconnect(Peer& peer) {
    expect(peer.foreign && (!peer.heard_disconnect || peer.sent_disconnect),
           "a disconnect is out of turn");
    peer.heard_disconnect = true;
    disconnect_from(peer);
}

// One that has our disconnect may go, and its going can overtake its answer. One that the
// program has disconnected from may end in any way.
bool Disconnects::excuse_loss(Peer& peer) {
    if (!peer.foreign ||
        (!peer.sent_disconnect && (peer.queued != 0 || host_.is_connected_to(peer))))
        return false;
    peer.sent_disconnect = peer.heard_disconnect = true;
    disconnecting_.push_back(&peer); // again, perhaps, which does no harm
    return true;
}

void Disconnects::step() {
    std::erase_if(disconnecting_, [this](Peer* peer) { return try_disconnect(*peer); });
}

bool Disconnects::try_disconnect(Peer& peer) {
    // An RTS may still be accepted, unless the other is leaving too.
    if (!peer.sent_disconnect && peer.queued == 0 &&
        (peer.awaiting_cts == 0 || peer.heard_disconnect)) {
        outbox_.post_notice(peer, frame::Disconnect{});
        peer.sent_disconnect = true;
    }
    if (!peer.disconnected() || !peer.descriptors.empty())
        return false;
    outbox_.disconnect(peer);
    return true;
}

} // namespace mpisecure
