#include "protocol/receiver.h"

namespace mpisecure {
namespace {

bool opens_in_place(const ReceiveOp& op) {
    return !op.active && op.sink.data().layout == nullptr;
}

} // namespace

ReceiveOp& Receiver::create(const Data& data, void* cookie) {
    ReceiveOp& op = ops_.acquire();
    op.sink.aim_at(data);
    op.cookie = cookie;
    return op;
}

ReceiveOp& Receiver::receive(const MatchKey& pattern, const Data& data, void* cookie) {
    if (Arrival* arrival = arrivals_.claim(pattern))
        return receive(*arrival, data, cookie);
    ReceiveOp& op = create(data, cookie);
    posted_.post(op, pattern);
    return op;
}

ReceiveOp& Receiver::receive(Arrival& claimed, const Data& data, void* cookie) {
    ReceiveOp& op = create(data, cookie);
    Peer& peer = *claimed.peer;
    if (claimed.offer)
        accept(op, peer, {claimed.envelope, *claimed.offer, claimed.size});
    else
        deliver(op, claimed.envelope, {claimed.payload.get(), claimed.size});
    arrivals_.discard(claimed);
    sender_.wake(peer); // credit may be due
    return op;
}

void Receiver::cancel(ReceiveOp& op) {
    if (op.state != ReceiveOp::State::posted)
        return;
    posted_.remove(op);
    op.status.outcome = MPISECURE_CANCELLED;
    finish(op);
}

void Receiver::on_eager(Peer& peer, Reader& in) {
    const auto eager = frame::read<frame::Eager>(in);
    expect(eager.size <= kMaxEagerSize, "an eager message is too long");
    const ConstBytes payload = in.take(eager.size);
    peer.receive_flow.count_eager(payload.size());
    if (auto* entry = posted_.take_match(key_of(eager.envelope)))
        deliver(static_cast<ReceiveOp&>(*entry), eager.envelope, payload);
    else
        arrivals_.keep(peer, eager.envelope, payload);
}

void Receiver::deliver(ReceiveOp& op, const Envelope& envelope, ConstBytes payload) {
    op.status.envelope = envelope;
    op.status.sent = payload.size();
    op.sink.write(host_, payload);
    finish(op);
}

void Receiver::on_offer(Peer& peer, Reader& in) {
    const auto offer = frame::read<frame::Offer>(in);
    if (auto* entry = posted_.take_match(key_of(offer.envelope)))
        accept(static_cast<ReceiveOp&>(*entry), peer, offer);
    else
        arrivals_.keep(peer, offer);
}

void Receiver::accept(ReceiveOp& op, Peer& peer, const frame::Offer& offer) {
    op.state = ReceiveOp::State::accepted;
    op.peer = &peer;
    op.status.envelope = offer.envelope;
    op.status.sent = offer.size;
    op.remaining = std::min<std::size_t>(offer.size, op.sink.data().size);
    // Even an empty message waits for its data frame, which shows that this one has left.
    sender_.queue_control(peer, frame::Accept{offer.send_id, op.id, op.remaining});
}

void Receiver::on_cancel(Peer& peer, Reader& in) {
    const auto cancel = frame::read<frame::Cancel>(in);
    if (arrivals_.withdraw(peer, cancel))
        sender_.queue_control(peer, frame::Cancelled{cancel.send_id});
}

void Receiver::on_data(Peer& peer, Reader& in) {
    expect(peer.inbound == nullptr, "a stream begins inside another");
    ReceiveOp* op = ops_.find(frame::read<frame::Data>(in).receive_id);
    expect(op != nullptr && op->peer == &peer && op->state == ReceiveOp::State::accepted,
           "it sends data that was not accepted");
    begin_stream(*op, peer, in);
}

void Receiver::on_active(Peer& peer, Reader& in) {
    expect(peer.inbound == nullptr, "a stream begins inside another");
    const auto active = frame::read<frame::Active>(in);
    expect(active.header_size <= active_header_.size(), "an active message's header is too long");
    copy_bytes(in.take(active.header_size), active_header_.data());
    Data destination{};
    void* cookie = host_.active_arrived(
        active.handler, Bytes(active_header_).first(active.header_size), active.size, destination);
    ReceiveOp& op = create(destination, cookie);
    op.active = true;
    op.remaining = op.status.sent = active.size;
    begin_stream(op, peer, in);
}

void Receiver::begin_stream(ReceiveOp& op, Peer& peer, Reader& in) {
    if (op.remaining <= frame::kMaxInlineSize) {
        op.sink.write(host_, in.take(op.remaining));
        finish(op);
    } else {
        op.state = ReceiveOp::State::streaming;
        peer.inbound = &op;
    }
}

Bytes Receiver::bulk_destination(const Peer& peer, Bytes scratch) {
    expect(peer.inbound != nullptr, "no bulk data was announced");
    const ReceiveOp& op = *peer.inbound;
    return opens_in_place(op) ? room_in_place(peer)
                              : scratch.first(std::min(scratch.size(), op.remaining));
}

Bytes Receiver::room_in_place(const Peer& peer) {
    if (peer.inbound == nullptr || !opens_in_place(*peer.inbound))
        return {};
    return peer.inbound->sink.unfilled().first(peer.inbound->remaining);
}

void Receiver::on_bulk(Peer& peer, ConstBytes plaintext) {
    ReceiveOp& op = *peer.inbound;
    if (plaintext.data() == room_in_place(peer).data())
        op.sink.mark_filled(plaintext.size());
    else
        op.sink.write(host_, plaintext);
    op.remaining -= plaintext.size();
    if (op.remaining == 0) {
        peer.inbound = nullptr;
        finish(op);
    }
}

void Receiver::finish(ReceiveOp& op) {
    op.state = ReceiveOp::State::finished;
    op.status.received = op.sink.stored();
    if (op.status.sent > op.sink.data().size)
        op.status.outcome = MPISECURE_TRUNCATED;
    else if (op.sink.mismatched())
        op.status.outcome = MPISECURE_MISMATCHED;

    if (!op.active) {
        finished_.push_back(op);
        return;
    }
    // At once, because the next active message may depend on this one.
    if (op.cookie != nullptr)
        host_.active_received(op.cookie, op.status);
    dispose(op);
}

void Receiver::dispose(ReceiveOp& op) {
    void* layout = op.sink.data().layout;
    ops_.release(op);
    if (layout != nullptr)
        host_.release(layout);
}

void Receiver::report_finished() {
    while (!finished_.empty()) {
        ReceiveOp& op = finished_.pop_front();
        host_.received(op.cookie, op.status);
        dispose(op);
    }
}

} // namespace mpisecure
