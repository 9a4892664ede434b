#include "protocol/ending/disconnects.h"

#include <utility>

namespace mpisecure {

void Disconnects::change(Peer& peer, State state) {
    if (std::exchange(peer.connection.state_, state) == State::open)
        ending_.push_back(&peer);
}

void Disconnects::leave(Peer& peer) {
    // One that was only ever named to us does not know us, and may have gone.
    const bool acquainted = peer.sealer.next_sequence() != 0 || peer.opener.next_sequence() != 0 ||
                            peer.send.has_queued();
    if (acquainted && peer.connection.is_open())
        change(peer, State::leaving);
}

void Disconnects::on_disconnect(Peer& peer) {
    expect(peer.foreign, "a disconnect frame comes from our own world");
    change(peer, State::ended);
}

// One that has our disconnect frame may go. One that the program has disconnected from may end
// in any way.
bool Disconnects::excuse_loss(Peer& peer) {
    const State state = peer.connection.state_;
    if (state != State::announced && state != State::ended && host_.is_connected_to(peer))
        return false;
    change(peer, State::ended);
    return true;
}

void Disconnects::step() {
    std::erase_if(ending_, [this](Peer* peer) { return try_to_end(*peer); });
}

bool Disconnects::try_to_end(Peer& peer) {
    State& state = peer.connection.state_;
    if (state == State::leaving && !peer.send.has_queued() && !peer.send.awaits_cts() &&
        !peer.receive.awaits_data()) {
        sender_.send_notice(peer, frame::Disconnect{});
        state = State::announced;
    }
    if (state == State::announced && !peer.send.has_queued() && Outbox::drain(peer))
        state = State::ended;
    if (state != State::ended)
        return false;
    sender_.abandon(peer);
    outbox_.close(peer);
    return true;
}

} // namespace mpisecure
