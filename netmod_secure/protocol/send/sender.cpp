// The life of a send operation. sender_records.cpp puts operations into records.
#include "protocol/send/sender.h"

namespace mpisecure {
namespace {

// One-sided frames lie in blocks that grow, so that a few frames for each of many peers take
// little.
constexpr std::size_t kLeastOneSidedRoom = kKiB;
constexpr std::size_t kMostOneSidedRoom = 32 * kKiB;
constexpr std::size_t kMostGathering = 64;

} // namespace

SendOp& Sender::create(Peer& peer, SendOp::Kind kind, const Payload& payload,
                       Completion completion) {
    SendOp& op = ops_.acquire();
    op.peer = &peer;
    op.kind = kind;
    op.payload = payload;
    op.completion = completion;
    op.length = payload.size;
    return op;
}

void Sender::enqueue(List<SendOp>& queue, SendOp& op) {
    queue.push_back(op);
    count_queued(op);
}

void Sender::enqueue_stream(SendOp& op) {
    op.peer->send.streams_.add(op);
    count_queued(op);
}

void Sender::count_queued(SendOp& op) {
    ++op.peer->send.queued_;
    ++queued_;
    wake(*op.peer);
}

void Sender::dequeue(SendOp& op) {
    op.unlink();
    --op.peer->send.queued_;
    --queued_;
}

SendOp& Sender::queue_message(Peer& peer, const Envelope& envelope, const Payload& payload,
                              SendMode mode, Completion completion) {
    SendOp& op = create(peer, SendOp::Kind::message, payload, completion);
    op.mode = mode;
    op.envelope = envelope;
    enqueue(peer.send.messages_, op);
    return op;
}

[[gnu::noinline]] Bytes Sender::make_one_sided_room(Peer& peer, std::size_t size) {
    const List<SendOp>& queue = peer.send.streams_.one_sided();
    SendOp* last = queue.empty() ? nullptr : &queue.back();
    const bool is_open = last != nullptr && last->length == 0;
    if (is_open && last->bytes_size + size <= kMostOneSidedRoom) {
        Block larger = frames_.take(std::min(4 * (last->bytes_size + size), kMostOneSidedRoom));
        copy_bytes({last->bytes.get(), last->bytes_size}, larger.get());
        last->bytes = std::move(larger);
        return extend_one_sided(peer, size);
    }
    SendOp& op = create(peer, SendOp::Kind::one_sided, {}, {nullptr, nullptr, MPISECURE_ANYWHERE});
    op.state = SendOp::State::cleared;
    op.bytes = frames_.take(std::max(size, is_open ? kMostOneSidedRoom : kLeastOneSidedRoom));
    peer.send.streams_.add(op);
    ++peer.send.queued_;
    ++queued_;
    if (gathering_.size() == kMostGathering)
        wake_gathering();
    if (gathering_.empty() || gathering_.back() != &peer)
        gathering_.push_back(&peer);
    return extend_one_sided(peer, size);
}

void Sender::stream_one_sided(Peer& peer, Bytes stream, decltype(Completion::done) done,
                              void* context) {
    SendOp& op = peer.send.streams_.one_sided().back();
    op.payload = Data{stream.data(), stream.size(), nullptr};
    op.length = stream.size();
    op.completion = {done, context, MPISECURE_ANYWHERE};
}

bool Sender::has_gathered_enough(Peer& peer) {
    const List<SendOp>& queue = peer.send.streams_.one_sided();
    return !queue.empty() && (&queue.front() != &queue.back() ||
                              queue.back().bytes_size >= outbox_.one_sided_size(peer));
}

void Sender::cancel(SendOp& op) {
    if (op.state == SendOp::State::queued) {
        dequeue(op);
        finish_cancelled(op);
        wake(*op.peer);
    } else if (op.state == SendOp::State::awaiting_cts && op.peer->connection.has_ended()) {
        finish_cancelled(op);
    } else if (op.state == SendOp::State::awaiting_cts && !op.cancel_asked) {
        // Controls go ahead of messages, so this cannot hit a later send with the same id.
        op.cancel_asked = true;
        queue_control(*op.peer, frame::Cancel{op.envelope, op.id});
    }
}

SendOp& Sender::answered(Peer& peer, std::uint32_t id) {
    SendOp* op = ops_.find(id);
    expect(op != nullptr && op->peer == &peer && op->state == SendOp::State::awaiting_cts,
           "it answers an RTS that was not sent");
    return *op;
}

void Sender::on_cts(Peer& peer, const frame::Cts& cts) {
    SendOp& op = answered(peer, cts.send_id);
    expect(!op.has_left, "its CTS is for a message that it has");
    expect(cts.size <= op.payload.size, "its CTS is for more than the message has");
    expect(op.payload.block == nullptr || cts.size == op.payload.size,
           "its CTS is for part of a forwarded block");
    op.length = cts.size;
    op.state = SendOp::State::cleared;
    set_frame(op, frame::Data{cts.receive_id});
    op.is_inline() ? enqueue(peer.send.controls_, op) : enqueue_stream(op);
}

void Sender::on_matched(Peer& peer, const frame::Matched& matched) {
    SendOp& op = answered(peer, matched.send_id);
    expect(op.has_left, "it has matched a message that it lacks");
    finish(op);
}

void Sender::on_cancelled(Peer& peer, const frame::Cancelled& cancelled) {
    SendOp& op = answered(peer, cancelled.send_id);
    expect(op.cancel_asked, "it cancels a send unasked");
    finish_cancelled(op);
}

void Sender::abandon(Peer& peer) {
    SendSide& side = peer.send;
    bursts_.drop(peer);
    while (!side.controls_.empty() && side.controls_.front().kind == SendOp::Kind::control) {
        SendOp& control = side.controls_.front();
        dequeue(control);
        finish(control);
    }
    while (!side.held_.empty() && side.held_.front().kind == SendOp::Kind::record)
        drop_held(side.held_.front());
    if (side.has_queued())
        fail("cannot send to ", name_of(peer), ": it has called MPI_Finalize");
    // No answer to a cancel will come, and none of these can match any more.
    List<SendOp> unmatched;
    while (!side.awaiting_cts_.empty()) {
        SendOp& op = side.awaiting_cts_.front();
        op.cancel_asked ? finish_cancelled(op) : unmatched.push_back(op);
    }
    while (!unmatched.empty())
        side.awaiting_cts_.push_back(unmatched.front());
}

void Sender::finish(SendOp& op) {
    if (op.kind == SendOp::Kind::one_sided)
        ++op.peer->send.one_sided_sent_;
    op.state = SendOp::State::finished;
    finished_.add(op);
}

void Sender::finish_cancelled(SendOp& op) {
    op.cancelled = true;
    finish(op);
}

bool Sender::report_finished(Caller caller) {
    bool any = false;
    for (SendOp* op = nullptr; (op = finished_.take(caller)) != nullptr; any = true) {
        report(op->completion, {op->cancelled ? MPISECURE_CANCELLED : MPISECURE_DONE, {}, 0, 0});
        void* layout = op->payload.layout;
        ops_.release(*op);
        if (layout != nullptr)
            upcalls_.release(layout);
    }
    return any;
}

[[gnu::noinline]] void Sender::flush() {
    List<SendSide> unfinished;
    while (!ready_.empty()) {
        SendSide& side = ready_.pop_front();
        if (const Turn turn = take_turn(side.peer_); turn != Turn::done)
            (turn == Turn::blocked ? blocked_ : unfinished).push_back(side);
    }
    while (!unfinished.empty())
        ready_.push_back(unfinished.front());
}

} // namespace mpisecure
