// Fills records from a peer's queues.
#include "protocol/send/sender.h"

namespace mpisecure {
namespace {

// Few enough that a long message leaves time for receiving, and for other peers. But a message
// that needs only credit leaves in one turn, with its frame.
constexpr int kRecordsPerTurn = 5;

} // namespace

Sent Sender::send_small(Peer& peer, const Envelope& envelope, const Data& data, Gather gather) {
    if (peer.send.has_backlog() || data.layout != nullptr || data.size > limits_.small() ||
        !peer.send_flow.has_credit(data.size) ||
        data.size + 2 * frame::kMaxFixedSize > outbox_.record_size(peer))
        return MPISECURE_NOT_SENT;
    const frame::Eager eager{envelope, static_cast<std::uint32_t>(data.size)};
    const std::size_t size = frame::shortest_size_of(eager) + data.size;
    Bytes room; // in the link, if the message goes by itself
    if (gather == MPISECURE_ALONE || !bursts_.join(peer, size, gather)) {
        if (!bursts_.post(peer) || !peer.send_flow.window_open())
            return MPISECURE_NOT_SENT;
        room = builder_.reserve(peer, size);
        if (room.empty())
            return MPISECURE_NOT_SENT;
        // Plaintext that is to be sealed must never lie in a link's memory.
        const bool clear = Outbox::protection_to(peer) == Protection::clear;
        RecordBuilder::open(peer, clear ? room : Bytes(scratch_.get(), kScratchSize), size);
    }
    builder_.add_eager(peer, eager).put(bytes_at(data.address, data.size));
    if (!room.empty())
        builder_.post(peer, room);
    else if (peer.send.record_.room_for(size) == nullptr)
        bursts_.post(peer);
    return peer.send.record_.is_open() ? MPISECURE_GATHERED : MPISECURE_SENT;
}

Sender::Turn Sender::take_turn(Peer& peer) {
    if (peer.connection.has_ended()) [[unlikely]] {
        abandon(peer);
        return Turn::done;
    }
    if (!post_held(peer) || !bursts_.post(peer))
        return Turn::blocked;
    // So that a stream's frame leaves together with its first record.
    outbox_.cork(peer, true);
    const Turn turn = post_records(peer);
    outbox_.cork(peer, false);
    return turn;
}

Sender::Turn Sender::post_records(Peer& peer) {
    SendSide& side = peer.send;
    int records = 0;
    for (; records < kRecordsPerTurn && side.queued_ != 0 && peer.send_flow.window_open();
         ++records) {
        if (!post_frames(peer)) {
            SendOp* stream = side.streams_.current();
            if (stream == nullptr)
                break;
            if (!post_bulk(*stream))
                return Turn::blocked;
        }
        if (!side.held_.empty())
            return Turn::blocked;
    }
    if (peer.receive_flow.must_send_update())
        send_notice(peer, peer.receive_flow.take_update());
    if (!side.held_.empty())
        return Turn::blocked;
    return records == kRecordsPerTurn && side.queued_ != 0 ? Turn::unfinished : Turn::done;
}

// A record's size is known only once it has been written, which cannot be undone. So if the link
// has no room for it, its plaintext is held, and nothing but notices follow until it has gone.
void Sender::post_or_hold(Peer& peer, RecordKind kind, ConstBytes plaintext, Windowed windowed) {
    if (peer.send.held_.empty() && outbox_.try_post(peer, kind, plaintext, windowed))
        return;
    SendOp& record = create(peer, SendOp::Kind::record, {}, {});
    record.record_kind = kind;
    record.windowed = windowed;
    record.bytes = frames_.copy_of(plaintext);
    record.bytes_size = plaintext.size();
    peer.send.held_.push_back(record);
    ++held_records_;
    if (!peer.send.linked())
        blocked_.push_back(peer.send);
}

void Sender::finish_after_held(SendOp& op) {
    if (op.peer->send.held_.empty())
        return finish(op);
    op.state = SendOp::State::held;
    op.peer->send.held_.push_back(op);
}

// True if nothing is held any more.
bool Sender::post_held(Peer& peer) {
    while (!peer.send.held_.empty()) {
        SendOp& op = peer.send.held_.front();
        if (op.kind != SendOp::Kind::record)
            finish(op);
        else if (outbox_.try_post(peer, op.record_kind, {op.bytes.get(), op.bytes_size},
                                  op.windowed))
            drop_held(op);
        else
            return false;
    }
    return true;
}

void Sender::drop_held(SendOp& record) {
    record.unlink();
    ops_.release(record);
    --held_records_;
}

// Whatever is already waiting shares the record.
bool Sender::post_frames(Peer& peer) {
    SendSide& side = peer.send;
    const std::size_t limit = outbox_.record_size(peer) - RecordBuilder::update_size();
    RecordBuilder::open(peer, {scratch_.get(), kScratchSize}, limit);
    while (!side.controls_.empty() && add_control(side.controls_.front())) {
    }
    while (side.controls_.empty() && !side.messages_.empty() &&
           add_message(side.messages_.front())) {
    }
    add_stream_starts(peer);
    const ConstBytes frames = side.record_.frames();
    if (!frames.empty() && (frames.size() > limit || !builder_.try_post(peer)))
        post_or_hold(peer, RecordKind::frames, frames, Windowed::yes);
    RecordBuilder::close(peer);
    while (!ending_.empty())
        finish_after_held(ending_.front());
    return !frames.empty();
}

// Many one-sided frames are cut as a stream is, so that one record is opened while the next is
// sealed.
void Sender::add_stream_starts(Peer& peer) {
    SendSide& side = peer.send;
    std::size_t enough = SIZE_MAX;
    while (SendOp* next = side.streams_.next_to_begin()) {
        if (enough == SIZE_MAX && next->bytes_size > frame::kMaxInlineSize)
            enough = std::max(outbox_.piece_size(peer, side.queued_ * next->bytes_size),
                              outbox_.one_sided_size(peer));
        if (!add_stream_start(*next) || side.record_.frames().size() >= enough)
            return;
    }
}

bool Sender::add_control(SendOp& op) {
    if (op.kind != SendOp::Kind::control)
        return add_stream_start(op);
    Writer* out = op.peer->send.record_.room_for(op.bytes_size);
    if (out == nullptr)
        return false;
    out->put(ConstBytes(op.bytes.get(), op.bytes_size));
    dequeue(op);
    op.completion.done != nullptr ? ending_.push_back(op) : ops_.release(op);
    return true;
}

bool Sender::add_message(SendOp& op) {
    SendFlow& flow = op.peer->send_flow;
    const bool standard = op.mode == SendMode::standard;
    const bool small = op.length <= limits_.small() && op.payload.block == nullptr;
    const bool has_credit = op.length <= limits_.ungranted() && flow.has_credit(op.length);
    if (standard && !small && (has_credit || limits_.has_grant(*op.peer, op.length))) {
        // Later messages wait behind it, so rather than wait long it sends an RTS.
        const auto admission = op.peer->send.streams_.admit(op.length);
        if (admission != StreamQueue::Admission::late)
            return admission == StreamQueue::Admission::now && add_long_eager(op, !has_credit);
    }
    if (standard && small && !has_credit) {
        counters_.credit_stalls += std::exchange(op.stalled, true) ? 0U : 1U;
        if (!flow.receiver_congested())
            return false; // credit is on its way back
    }
    const bool whole = small && has_credit;
    Writer* out = op.peer->send.record_.room_for(frame::kMaxFixedSize + (whole ? op.length : 0));
    if (out == nullptr)
        return false;
    const auto size = static_cast<std::uint32_t>(op.length);
    if (whole && standard) {
        add_payload(builder_.add_eager(*op.peer, {op.envelope, size}), op);
        return true;
    }
    if (whole) {
        flow.spend_credit(size);
        frame::write(*out, frame::Synchronous{op.envelope, op.id, size});
        write_payload(*out, op);
        op.has_left = true;
    } else {
        frame::write(*out, frame::Rts{op.envelope, op.id, op.length});
        if (standard && limits_.needs_grant(op.length))
            limits_.note_miss(*op.peer, op.length);
    }
    await_answer(op);
    return true;
}

void Sender::await_answer(SendOp& op) {
    ++counters_.rendezvous_sends;
    dequeue(op);
    op.state = SendOp::State::awaiting_cts;
    op.peer->send.awaiting_cts_.push_back(op);
}

bool Sender::add_long_eager(SendOp& op, bool granted) {
    Writer* out = op.peer->send.record_.room_for(frame::kMaxFixedSize);
    if (out == nullptr)
        return false;
    const auto size = static_cast<std::uint32_t>(op.length);
    frame::write(*out, frame::LongEager{op.envelope, size, granted});
    granted ? EagerLimits::spend(*op.peer, size) : op.peer->send_flow.spend_credit(size);
    ++counters_.eager_sends;
    op.peer->send.streams_.begin(op);
    return true;
}

bool Sender::add_stream_start(SendOp& op) {
    Writer* out = op.peer->send.record_.room_for(op.bytes_size + (op.is_inline() ? op.length : 0));
    if (out == nullptr)
        return false;
    out->put(ConstBytes(op.bytes.get(), op.bytes_size));
    if (op.is_inline())
        add_payload(*out, op);
    else
        op.peer->send.streams_.begin(op);
    return true;
}

void Sender::add_payload(Writer& out, SendOp& op) {
    write_payload(out, op);
    dequeue(op);
    ending_.push_back(op);
}

void Sender::write_payload(Writer& out, SendOp& op) {
    if (op.payload.layout == nullptr)
        out.put(bytes_at(op.payload.address, op.length));
    else
        while (op.offset < op.length)
            out.reserve(pack(op, out.spare(), op.length - op.offset));
}

// False if the link has no room.
bool Sender::post_bulk(SendOp& op) {
    Peer& peer = *op.peer;
    const std::size_t before = op.offset;
    if (op.payload.block != nullptr) {
        op.offset += outbox_.post_block(peer, *op.payload.block, op.offset);
    } else if (op.payload.layout == nullptr) {
        op.offset += outbox_.post_stream(
            peer, bytes_at(op.payload.address, op.length).subspan(op.offset), op.length);
    } else {
        const std::size_t wanted =
            std::min(op.length - op.offset, outbox_.piece_size(peer, op.length));
        const std::size_t packed = pack(op, {scratch_.get(), wanted + kMaxElementSize}, wanted);
        post_or_hold(peer, RecordKind::bulk, {scratch_.get(), packed}, Windowed::yes);
    }
    if (op.offset != before)
        peer.send.streams_.note_record(op);
    if (op.offset == op.length) {
        dequeue(op);
        finish_after_held(op);
    }
    return op.offset != before;
}

// Packs at most `wanted` bytes. A truncated message may end inside an element, so
// the last piece is packed past its end, into the rest of `room`, and cut back.
std::size_t Sender::pack(SendOp& op, Bytes room, std::size_t wanted) {
    const bool last = op.offset + wanted == op.length;
    const std::size_t limit =
        std::min({wanted + (last ? kMaxElementSize : 0), op.payload.size - op.offset, room.size()});
    const std::size_t packed =
        std::min(upcalls_.pack(op.payload.layout, op.offset, room.first(limit)), wanted);
    if (packed == 0)
        fail("a datatype gave no data at offset ", op.offset, " of ", op.payload.size);
    op.offset += packed;
    return packed;
}

} // namespace mpisecure
