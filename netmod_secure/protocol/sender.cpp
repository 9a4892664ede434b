// The life of a send operation. sender_records.cpp puts operations into records.
#include "protocol/sender.h"

namespace mpisecure {

SendOp& Sender::create(Peer& peer, SendOp::Kind kind, const Data& data) {
    SendOp& op = ops_.acquire();
    op.peer = &peer;
    op.kind = kind;
    op.data = data;
    op.length = data.size;
    return op;
}

void Sender::enqueue(List<SendOp>& queue, SendOp& op) {
    queue.push_back(op);
    ++op.peer->queued;
    ++queued_;
    wake(*op.peer);
}

void Sender::dequeue(SendOp& op) {
    op.unlink();
    --op.peer->queued;
    --queued_;
}

SendOp& Sender::queue_message(Peer& peer, const Envelope& envelope, const Data& data,
                              bool synchronous) {
    SendOp& op =
        create(peer, synchronous ? SendOp::Kind::synchronous : SendOp::Kind::standard, data);
    op.envelope = envelope;
    enqueue(peer.messages, op);
    return op;
}

void Sender::queue_active(Peer& peer, std::uint16_t handler, ConstBytes header, const Data& data,
                          void* cookie) {
    if (header.size() > MPISECURE_MAX_ACTIVE_HEADER)
        fail("internal error: an active message's header has ", header.size(), " bytes");
    SendOp& op = create(peer, SendOp::Kind::active, data);
    ++counters_.active_sends;
    op.cookie = cookie;
    op.state = SendOp::State::cleared;
    set_frame(op, frame::Active{handler, static_cast<std::uint16_t>(header.size()), data.size},
              header);
    enqueue(peer.streams, op);
}

void Sender::cancel(SendOp& op) {
    if (op.state == SendOp::State::queued) {
        dequeue(op);
        op.cancelled = true;
        finish(op);
        wake(*op.peer);
    } else if (op.state == SendOp::State::awaiting_cts && !op.cancel_asked) {
        // Controls go ahead of messages, so this cannot hit a later send with the same id.
        op.cancel_asked = true;
        queue_control(*op.peer, frame::Cancel{op.envelope, op.id});
    }
}

SendOp& Sender::answered(Peer& peer, std::uint32_t id) {
    SendOp* op = ops_.find(id);
    expect(op != nullptr && op->peer == &peer && op->state == SendOp::State::awaiting_cts,
           "it answers an RTS that was not made");
    --peer.awaiting_cts;
    return *op;
}

void Sender::on_cts(Peer& peer, const frame::Cts& cts) {
    SendOp& op = answered(peer, cts.send_id);
    expect(cts.size <= op.data.size, "it accepts more than was offered");
    expect(op.forwarded == nullptr || cts.size == op.data.size,
           "it accepts part of a forwarded block");
    op.length = cts.size;
    op.state = SendOp::State::cleared;
    if (op.forwarded != nullptr)
        set_frame(op, frame::ForwardedBlock{cts.receive_id}, {});
    else
        set_frame(op, frame::Data{cts.receive_id}, {});
    enqueue(peer.streams, op);
}

void Sender::on_cancelled(Peer& peer, const frame::Cancelled& cancelled) {
    SendOp& op = answered(peer, cancelled.send_id);
    expect(op.cancel_asked, "it cancels a send unasked");
    op.cancelled = true;
    finish(op);
}

void Sender::mark_sealed(SendOp& op, std::uint64_t last_sequence) {
    op.state = SendOp::State::sealed;
    op.last_sequence = last_sequence;
    op.peer->sealed.push_back(op);
}

// A send is not finished while the fabric holds a record of it, or one before it:
// the program could leave MPI, and the receiver would wait until it came back.
void Sender::finish_departed(Peer& peer) {
    while (!peer.sealed.empty() &&
           (peer.descriptors.empty() ||
            peer.sealed.front().last_sequence < peer.descriptors.front().sequence))
        finish(peer.sealed.front());
}

void Sender::on_record_left(Peer& peer) {
    finish_departed(peer);
    wake(peer);
}

void Sender::finish(SendOp& op) {
    op.state = SendOp::State::finished;
    finished_.push_back(op);
}

void Sender::dispose(SendOp& op) {
    void* layout = op.data.layout;
    op.unlink();
    ops_.release(op);
    if (layout != nullptr)
        host_.release(layout);
}

void Sender::report_finished() {
    while (!finished_.empty()) {
        SendOp& op = finished_.pop_front();
        if (op.pending != nullptr)
            --*op.pending;
        else if (op.kind != SendOp::Kind::active)
            host_.sent(op.cookie, op.cancelled);
        else if (op.cookie != nullptr)
            host_.active_sent(op.cookie);
        dispose(op);
    }
}

void Sender::flush() {
    List<Peer> unfinished;
    while (!ready_.empty()) {
        Peer& peer = ready_.pop_front();
        if (take_turn(peer))
            unfinished.push_back(peer);
        finish_departed(peer);
    }
    while (!unfinished.empty())
        ready_.push_back(unfinished.front());
}

} // namespace mpisecure
