#include "protocol/watchdog.h"

#include <utility>

namespace mpisecure {

void Watchdog::make_round() {
    for (Peer* peer : peers_.contacted()) {
        check_gap(*peer);
        follow_up(*peer);
        PeerTable::drop_card(*peer);
    }
}

void Watchdog::check_gap(Peer& peer) const {
    const std::uint64_t awaited = peer.opener.next_sequence();
    if (std::exchange(peer.awaited_last_round, awaited) != awaited || !peer.opener.has_gap())
        peer.rounds_with_gap = 0;
    // One round of the timeout may have gone by before the follow-up was sent.
    if (peer.opener.has_gap() && ++peer.rounds_with_gap == kRoundsPerTimeout - 1)
        fail("a record from ", name_of(peer), " to rank ", rank_,
             " is missing: later ones came, but not number ", awaited,
             ". The network, or something on it, has dropped traffic");
}

// The loss of the last record sent would leave no gap, unless another follows it.
void Watchdog::follow_up(Peer& peer) {
    if (peer.sealer.next_sequence() == peer.followed_up_to || !peer.descriptors.empty() ||
        peer.sent_disconnect || (peer.foreign && !host_.is_connected_to(peer)))
        return;
    outbox_.post_notice(peer, peer.receive_flow.take_update());
    peer.followed_up_to = peer.sealer.next_sequence();
}

} // namespace mpisecure
