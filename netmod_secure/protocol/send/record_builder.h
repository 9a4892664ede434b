#pragma once

#include "protocol/send/outbox.h"

namespace mpisecure {

// Opens, fills and posts a peer's one open record, whether that holds a single message, a burst,
// or what was waiting in the queues.
class RecordBuilder : NonCopyable {
  public:
    static std::size_t update_size() { return frame::size_of<frame::Update>(); }

    RecordBuilder(Outbox& outbox, Counters& counters) : outbox_(outbox), counters_(counters) {}

    // The memory has room for an update beyond the limit.
    static void open(Peer& peer, Bytes memory, std::size_t limit) {
        peer.send.record_.frames_ = Writer(memory);
        peer.send.record_.limit_ = limit;
    }
    static void close(Peer& peer) { peer.send.record_.limit_ = 0; }

    // The payload is to follow.
    Writer& add_eager(Peer& peer, const frame::Eager& eager) {
        peer.send_flow.spend_credit(eager.size);
        ++counters_.eager_sends;
        frame::write_shortest(peer.send.record_.frames_, eager);
        return peer.send.record_.frames_;
    }

    // Room in the link for that many bytes of frames, for the next post(). Empty if it has none.
    Bytes reserve(Peer& peer, std::size_t size) {
        // Updates must keep their order. So one is added only now, and not if another may be held.
        with_update_ = peer.receive_flow.can_piggyback_update() && peer.send.held_.empty();
        return outbox_.reserve(peer, size + (with_update_ ? update_size() : 0));
    }
    void post(Peer& peer, Bytes room) {
        Writer& frames = peer.send.record_.frames_;
        if (with_update_)
            frame::write(frames, peer.receive_flow.take_update());
        outbox_.post_frames(peer, room, frames);
        close(peer);
    }
    // Both steps. False if the link has no room.
    bool try_post(Peer& peer) {
        const Bytes room = reserve(peer, peer.send.record_.frames().size());
        if (!room.empty())
            post(peer, room);
        return !room.empty();
    }

  private:
    Outbox& outbox_;
    Counters& counters_;
    bool with_update_ = false;
};

} // namespace mpisecure
