#include "protocol/receive/receiver.h"

#include <utility>

namespace mpisecure {
namespace {

// Only a long eager message can be longer than its buffer.
bool opens_in_place(const ReceiveOp& op) {
    return op.consumer == nullptr && op.block == nullptr && op.sink.data().layout == nullptr &&
           op.remaining <= op.sink.unfilled().size();
}

std::size_t one_if_long(const ReceiveOp& op) {
    return op.sink.data().size > Receiver::kLongestSmall ? 1 : 0;
}

} // namespace

ReceiveOp& Receiver::create(const Payload& payload, Completion completion) {
    ReceiveOp& op = ops_.acquire();
    op.sink.set_destination(payload);
    op.block = payload.block;
    op.completion = completion;
    long_ones_ += one_if_long(op);
    return op;
}

ReceiveOp& Receiver::receive(const MatchKey& pattern, const Data& data, Completion completion) {
    if (UnexpectedMessage* message = unexpected_.matched_probe(pattern))
        return receive(*message, data, completion);
    ReceiveOp& op = create(data, completion);
    posted_.post(op, pattern);
    waiting_.raise(1);
    return op;
}

ReceiveOp* Receiver::take_posted(const Envelope& envelope) {
    auto* op = static_cast<ReceiveOp*>(posted_.take_match(key_of(envelope)));
    waiting_.lower(op != nullptr ? 1 : 0);
    return op;
}

[[gnu::noinline, gnu::flatten]] ReceiveOp&
Receiver::receive(UnexpectedMessage& matched, const Payload& payload, Completion completion) {
    expect(payload.block == nullptr || (!matched.payload && matched.size == payload.size),
           "it is no forwarded block of that size");
    ReceiveOp& op = create(payload, completion);
    Peer& peer = *matched.peer;
    if (matched.rts && !matched.payload)
        send_cts(op, peer, {matched.envelope, *matched.rts, matched.size});
    else if (matched.rts)
        deliver_and_answer(op, peer, {matched.envelope, *matched.rts, 0},
                           {matched.payload.get(), matched.size});
    else if (matched.filler != nullptr)
        take_over(op, matched);
    else
        deliver(op, matched.envelope, {matched.payload.get(), matched.size});
    if (matched.granted)
        grants_.renew(peer, static_cast<std::uint32_t>(matched.size));
    unexpected_.discard(matched);
    sender_.wake(peer); // credit may be due
    return op;
}

// Takes what has come so far, and the rest of the stream.
[[gnu::noinline]] void Receiver::take_over(ReceiveOp& op, UnexpectedMessage& message) {
    op.status.envelope = message.envelope;
    op.status.sent = message.size;
    op.sink.write(upcalls_, {message.payload.get(), message.filler->sink.stored()});
    op.state = ReceiveOp::State::streaming;
    op.remaining = message.filler->remaining;
    op.interrupted = message.filler->interrupted;
    ReceiveOp** place = &message.peer->receive.stream_;
    while (*place != message.filler)
        place = &(*place)->interrupted;
    *place = &op;
    long_ones_ -= one_if_long(*message.filler);
    dispose(*message.filler);
}

void Receiver::cancel(ReceiveOp& op) {
    if (op.state != ReceiveOp::State::posted)
        return;
    posted_.remove(op);
    waiting_.lower(1);
    op.status.outcome = MPISECURE_CANCELLED;
    finish(op);
}

bool Receiver::deliver_if_posted(const Envelope& envelope, ConstBytes payload) {
    ReceiveOp* op = take_posted(envelope);
    if (op != nullptr)
        deliver(*op, envelope, payload);
    return op != nullptr;
}

ConstBytes Receiver::take_eager(Peer& peer, std::size_t size, Reader& in) {
    peer.receive_flow.count_eager(size);
    return in.take(size);
}

void Receiver::on_eager(Peer& peer, const frame::Eager& eager, Reader& in) {
    const ConstBytes payload = take_eager(peer, eager.size, in);
    if (!deliver_if_posted(eager.envelope, payload))
        unexpected_.keep(peer, eager.envelope, payload);
}

void Receiver::on_synchronous(Peer& peer, Reader& in) {
    const auto message = frame::read<frame::Synchronous>(in);
    const ConstBytes payload = take_eager(peer, message.size, in);
    if (ReceiveOp* op = take_posted(message.envelope))
        deliver_and_answer(*op, peer, message, payload);
    else
        unexpected_.keep(peer, message, payload);
}

// The receive ends only once the answer has left, since the program may then stay away.
[[gnu::noinline]] void Receiver::deliver_and_answer(ReceiveOp& op, Peer& peer,
                                                    const frame::Synchronous& message,
                                                    ConstBytes payload) {
    op.state = ReceiveOp::State::answering;
    op.receiver = this;
    op.status.envelope = message.envelope;
    op.status.sent = payload.size();
    op.sink.write(upcalls_, payload);
    auto has_left = [](void* context, const Status* /*status*/) {
        auto& answered = *static_cast<ReceiveOp*>(context);
        answered.receiver->finish(answered);
    };
    sender_.queue_control(peer, frame::Matched{message.send_id},
                          {has_left, &op, MPISECURE_ANYWHERE});
}

void Receiver::on_long_eager(Peer& peer, Reader& in) {
    const auto eager = frame::read<frame::LongEager>(in);
    expect(eager.size != 0 && eager.size <= kMaxLongEagerSize,
           "a long eager message's size is wrong");
    eager.granted != 0 ? Grants::spend(peer, eager.size)
                       : peer.receive_flow.count_eager(eager.size);
    ReceiveOp* op = take_posted(eager.envelope);
    if (op != nullptr && eager.granted != 0)
        grants_.renew(peer, eager.size);
    if (op == nullptr) {
        UnexpectedMessage& message = unexpected_.keep(peer, eager);
        op = message.filler = &create(Data{message.payload.get(), eager.size, nullptr}, {});
        op->filling = &message;
    }
    op->status.envelope = eager.envelope;
    op->status.sent = eager.size;
    stream_into(*op, peer, eager.size);
}

void Receiver::stream_into(ReceiveOp& op, Peer& peer, std::size_t remaining) {
    ReceiveSide& side = peer.receive;
    // This also bounds how deep they nest.
    expect(side.stream_ == nullptr || frame::may_interrupt(remaining, side.stream_->remaining),
           "a stream begins inside one that is not much longer");
    op.state = ReceiveOp::State::streaming;
    op.remaining = remaining;
    op.interrupted = std::exchange(side.stream_, &op);
}

void Receiver::deliver(ReceiveOp& op, const Envelope& envelope, ConstBytes payload) {
    op.status.envelope = envelope;
    op.status.sent = payload.size();
    op.sink.write(upcalls_, payload);
    finish(op);
}

void Receiver::on_rts(Peer& peer, Reader& in) {
    const auto rts = frame::read<frame::Rts>(in);
    if (ReceiveOp* op = take_posted(rts.envelope))
        send_cts(*op, peer, rts);
    else
        unexpected_.keep(peer, rts);
}

[[gnu::noinline]] void Receiver::send_cts(ReceiveOp& op, Peer& peer, const frame::Rts& rts) {
    op.state = ReceiveOp::State::cleared;
    op.peer = &peer;
    ++peer.receive.cleared_;
    op.status.envelope = rts.envelope;
    op.status.sent = rts.size;
    op.remaining = std::min<std::size_t>(rts.size, op.sink.data().size);
    // Even an empty message waits for its data frame, which shows that this one has left.
    sender_.queue_control(peer, frame::Cts{rts.send_id, op.id, op.remaining});
}

void Receiver::on_cancel(Peer& peer, Reader& in) {
    const auto cancel = frame::read<frame::Cancel>(in);
    if (unexpected_.withdraw(peer, cancel))
        sender_.queue_control(peer, frame::Cancelled{cancel.send_id});
}

void Receiver::on_data(Peer& peer, Reader& in) {
    ReceiveOp* op = ops_.find(frame::read<frame::Data>(in).receive_id);
    expect(op != nullptr && op->peer == &peer && op->state == ReceiveOp::State::cleared,
           "it sends data without a CTS");
    --peer.receive.cleared_;
    if (op->block != nullptr || op->remaining > frame::kMaxInlineSize)
        return stream_into(*op, peer, op->remaining);
    op->sink.write(upcalls_, in.take(op->remaining));
    finish(*op);
}

[[gnu::noinline]] void Receiver::receive_stream(Peer& peer, const Data& place,
                                                StreamConsumer* consumer, Completion completion) {
    ReceiveOp& op = create(place, completion);
    op.consumer = consumer;
    op.status.sent = place.size;
    stream_into(op, peer, place.size);
}

Bytes Receiver::bulk_destination(const Peer& peer, Bytes scratch) {
    expect(peer.receive.stream_ != nullptr && peer.receive.stream_->block == nullptr,
           "no bulk data was announced");
    const ReceiveOp& op = *peer.receive.stream_;
    return opens_in_place(op) ? room_in_place(peer)
                              : scratch.first(std::min(scratch.size(), op.remaining));
}

Bytes Receiver::room_in_place(const Peer& peer) {
    if (peer.receive.stream_ == nullptr || !opens_in_place(*peer.receive.stream_))
        return {};
    return peer.receive.stream_->sink.unfilled().first(peer.receive.stream_->remaining);
}

void Receiver::on_bulk(Peer& peer, ConstBytes plaintext) {
    ReceiveOp& op = *peer.receive.stream_;
    if (op.consumer != nullptr)
        op.consumer->take(plaintext);
    else if (plaintext.data() == room_in_place(peer).data())
        op.sink.mark_filled(plaintext.size());
    else
        op.sink.write(upcalls_, plaintext);
    advance_stream(peer, plaintext.size());
}

ForwardedBlock& Receiver::block_destination(const Peer& peer) {
    if (peer.receive.stream_ == nullptr || peer.receive.stream_->block == nullptr)
        throw Malformed("no forwarded block was announced");
    return *peer.receive.stream_->block;
}

void Receiver::advance_stream(Peer& peer, std::size_t size) {
    ReceiveOp& op = *peer.receive.stream_;
    op.remaining -= size;
    if (op.remaining == 0) {
        peer.receive.stream_ = op.interrupted;
        finish(op);
    }
}

void Receiver::finish(ReceiveOp& op) {
    long_ones_ -= one_if_long(op);
    if (op.filling != nullptr) {
        op.filling->filler = nullptr;
        return dispose(op);
    }
    op.state = ReceiveOp::State::finished;
    op.status.received = op.sink.stored();
    if (op.status.sent > op.sink.data().size)
        op.status.outcome = MPISECURE_TRUNCATED;
    else if (op.sink.mismatched())
        op.status.outcome = MPISECURE_MISMATCHED;

    const bool in_line = op.completion.when == MPISECURE_ANYWHERE ||
                         (op.completion.when == MPISECURE_IN_LINE && caller_ == Caller::program);
    if (!in_line)
        return finished_.add(op);
    report(op.completion, op.status);
    dispose(op);
}

void Receiver::dispose(ReceiveOp& op) {
    void* layout = op.sink.data().layout;
    ops_.release(op);
    if (layout != nullptr)
        upcalls_.release(layout);
}

bool Receiver::report_finished(Caller caller) {
    bool any = false;
    for (ReceiveOp* op = nullptr; (op = finished_.take(caller)) != nullptr; any = true) {
        report(op->completion, op->status);
        dispose(*op);
    }
    return any;
}

} // namespace mpisecure
