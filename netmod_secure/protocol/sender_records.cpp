// Fills records from a peer's queues.
#include "protocol/sender.h"

namespace mpisecure {
namespace {

// Few enough that a long message leaves time for receiving, and for other peers.
constexpr int kRecordsPerTurn = 4;

} // namespace

// A record of frames in the making. Whatever is already waiting shares it, and its
// first operation may pass the usual size.
class Sender::Draft {
  public:
    Draft(Bytes scratch, std::size_t usual_size, ReceiveFlow& flow)
        : out_(scratch), usual_size_(usual_size), flow_(flow) {}

    // Null if the frame belongs in the next record.
    Writer* room_for(std::size_t size) {
        if (out_.size() != 0)
            return out_.size() + size <= usual_size_ ? &out_ : nullptr;
        if (flow_.update_ripe())
            frame::write(out_, flow_.take_update());
        return &out_;
    }

    [[nodiscard]] ConstBytes written() const { return out_.written(); }

  private:
    Writer out_;
    std::size_t usual_size_;
    ReceiveFlow& flow_;
};

bool Sender::send_at_once(Peer& peer, const Envelope& envelope, const Data& data, SendOp*& held) {
    if (peer.queued != 0 || data.layout != nullptr || data.size > limits_.small() ||
        !peer.send_flow.has_credit(data.size) || !outbox_.has_room(peer))
        return false;
    Writer out({scratch_.get(), kMaxPlaintextSize});
    if (peer.receive_flow.update_ripe())
        frame::write(out, peer.receive_flow.take_update());
    peer.send_flow.spend_credit(data.size);
    ++counters_.eager_sends;
    frame::write(out, frame::Eager{envelope, static_cast<std::uint32_t>(data.size)});
    out.put(bytes_at(data.address, data.size));
    outbox_.post(peer, RecordKind::frames, out.written());
    if (!peer.descriptors.empty()) {
        held = &create(peer, SendOp::Kind::standard, data);
        mark_sealed(*held, peer.sealer.next_sequence() - 1);
    }
    return true;
}

// True if the peer could have gone on.
bool Sender::take_turn(Peer& peer) {
    int records = 0;
    while (records < kRecordsPerTurn && peer.queued != 0 && outbox_.has_room(peer) &&
           (post_frames(peer) || post_bulk(peer)))
        ++records;
    if (peer.receive_flow.update_due() && !peer.disconnected())
        outbox_.post_notice(peer, peer.receive_flow.take_update());
    return records == kRecordsPerTurn && peer.queued != 0;
}

bool Sender::post_frames(Peer& peer) {
    Draft draft({scratch_.get(), kMaxPlaintextSize + kMaxElementSize}, outbox_.record_size(peer),
                peer.receive_flow);
    while (!peer.controls.empty() && add_control(draft, peer.controls.front())) {
    }
    while (peer.controls.empty() && !peer.messages.empty() &&
           add_message(draft, peer.messages.front())) {
    }
    while (!peer.streams.empty() && add_stream_start(draft, peer.streams.front())) {
    }
    if (draft.written().empty())
        return false;
    outbox_.post(peer, RecordKind::frames, draft.written());
    return true;
}

bool Sender::add_control(Draft& draft, SendOp& op) {
    Writer* out = draft.room_for(op.frame_size);
    if (out == nullptr)
        return false;
    out->put(ConstBytes(op.frame.get(), op.frame_size));
    dequeue(op);
    ops_.release(op);
    return true;
}

bool Sender::add_message(Draft& draft, SendOp& op) {
    SendFlow& flow = op.peer->send_flow;
    const bool standard = op.kind == SendOp::Kind::standard;
    if (standard && limits_.has_grant(*op.peer, op.length))
        return add_long_eager(draft, op);
    const bool small = standard && op.length <= limits_.small();
    const bool eager = small && flow.has_credit(op.length);
    if (small && !eager) {
        counters_.credit_stalls += std::exchange(op.stalled, true) ? 0U : 1U;
        if (!flow.receiver_congested())
            return false; // credit is on its way back
    }
    Writer* out = draft.room_for(frame::kMaxFixedSize + (eager ? op.length : 0));
    if (out == nullptr)
        return false;
    ++(eager ? counters_.eager_sends : counters_.rendezvous_sends);
    if (eager) {
        flow.spend_credit(op.length);
        frame::write(*out, frame::Eager{op.envelope, static_cast<std::uint32_t>(op.length)});
        add_payload(*out, op);
    } else {
        frame::write(*out, frame::Rts{op.envelope, op.id, op.length});
        dequeue(op);
        op.state = SendOp::State::awaiting_cts;
        ++op.peer->awaiting_cts;
        if (standard && limits_.needs_grant(op.length))
            limits_.note_miss(*op.peer, op.length);
    }
    return true;
}

// Its frame keeps its place among the messages, so its stream goes ahead of those not begun:
// once for each, or they would starve.
bool Sender::add_long_eager(Draft& draft, SendOp& op) {
    Peer& peer = *op.peer;
    SendOp* next = peer.streams.empty() ? nullptr : &peer.streams.front();
    if (next != nullptr && (next->state == SendOp::State::streaming || next->overtaken))
        return false;
    Writer* out = draft.room_for(frame::kMaxFixedSize);
    if (out == nullptr)
        return false;
    if (next != nullptr)
        next->overtaken = true;
    const auto size = static_cast<std::uint32_t>(op.length);
    frame::write(*out, frame::LongEager{op.envelope, size});
    peer.limit_request.credit -= size;
    ++counters_.eager_sends;
    op.state = SendOp::State::streaming;
    peer.streams.push_front(op);
    return true;
}

bool Sender::add_stream_start(Draft& draft, SendOp& op) {
    if (op.state == SendOp::State::streaming)
        return false;
    const bool whole = op.forwarded == nullptr && op.length <= frame::kMaxInlineSize;
    Writer* out = draft.room_for(op.frame_size + (whole ? op.length : 0));
    if (out == nullptr)
        return false;
    out->put(ConstBytes(op.frame.get(), op.frame_size));
    if (whole)
        add_payload(*out, op);
    else
        op.state = SendOp::State::streaming;
    return true;
}

void Sender::add_payload(Writer& out, SendOp& op) {
    if (op.data.layout == nullptr)
        out.put(bytes_at(op.data.address, op.length));
    else
        while (op.offset < op.length)
            out.reserve(pack(op, out.spare(), op.length - op.offset));
    dequeue(op);
    mark_sealed(op, op.peer->sealer.next_sequence());
}

bool Sender::post_bulk(Peer& peer) {
    if (peer.streams.empty() || peer.streams.front().state != SendOp::State::streaming)
        return false;
    SendOp& op = peer.streams.front();
    if (op.forwarded != nullptr) {
        op.offset += outbox_.post_block(peer, *op.forwarded, op.offset);
    } else if (op.data.layout == nullptr) {
        op.offset += outbox_.post_stream(
            peer, bytes_at(op.data.address, op.length).subspan(op.offset), op.length);
    } else {
        const std::size_t wanted =
            std::min(op.length - op.offset, outbox_.piece_size(peer, op.length));
        const std::size_t packed = pack(op, {scratch_.get(), wanted + kMaxElementSize}, wanted);
        outbox_.post(peer, RecordKind::bulk, {scratch_.get(), packed});
    }
    if (op.offset == op.length) {
        dequeue(op);
        mark_sealed(op, peer.sealer.next_sequence() - 1);
    }
    return true;
}

// Packs at most `wanted` bytes. A truncated message may end inside an element, so
// the last piece is packed past its end, into the rest of `room`, and cut back.
std::size_t Sender::pack(SendOp& op, Bytes room, std::size_t wanted) {
    const bool last = op.offset + wanted == op.length;
    const std::size_t limit =
        std::min({wanted + (last ? kMaxElementSize : 0), op.data.size - op.offset, room.size()});
    const std::size_t packed =
        std::min(host_.pack(op.data.layout, op.offset, room.first(limit)), wanted);
    if (packed == 0)
        fail("a datatype gave no data at offset ", op.offset, " of ", op.data.size);
    op.offset += packed;
    return packed;
}

} // namespace mpisecure
