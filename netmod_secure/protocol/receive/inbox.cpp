#include "protocol/receive/inbox.h"

namespace mpisecure {

// Most records hold frames from a known rank of our own world, and the program is there for them.
// Null for any other.
Peer* Inbox::sender_of_usual(const IncomingRecord& incoming) const {
    if (caller_ != Caller::program || incoming.bytes.size() < kCompactHeaderSize ||
        !incoming.attachment.empty() || !parallel_open_.empty())
        return nullptr;
    const std::uint32_t header = last_word_of(incoming.bytes);
    Peer* peer = peers_.find(header & kMaxCompactRank);
    return peer != nullptr && peer->opener.is_usual(header) &&
                   (!incoming.sender || *incoming.sender == peer->id)
               ? peer
               : nullptr;
}

// A small message's whole way is inlined here. What it seldom needs is marked noinline.
[[gnu::flatten]] void Inbox::take(const IncomingRecord& incoming) {
    Peer* const peer = sender_of_usual(incoming);
    if (peer == nullptr)
        return take_any(incoming);
    ConstBytes frames;
    try {
        frames = peer->opener.open_usual(incoming.bytes, incoming.protection, scratch_.get());
    } catch (const Malformed& reason) {
        refuse(peer->id, reason.what());
    }
    act(*peer,
        {RecordKind::frames, incoming.protection, incoming.bytes.size(), frames.size(), frames});
    to_.sender.wake(*peer);
}

[[gnu::noinline]] void Inbox::take_any(const IncomingRecord& incoming) {
    if (caller_ != Caller::program && (caller_ == Caller::thread_suspended || has_parked_))
        [[unlikely]]
        return park(incoming);
    if (Peer* peer = admit(incoming)) [[likely]]
        to_.sender.wake(*peer);
}

[[gnu::cold, gnu::noinline]] void Inbox::park(const IncomingRecord& record) {
    parked_records_.keep(record, 0);
    has_parked_ = true;
}

[[gnu::noinline]] bool Inbox::unpark() {
    has_parked_ = false;
    parked_records_.hand_over(
        [this](std::uint32_t /*rank*/, const IncomingRecord& record) { take(record); });
    take_first_records();
    return true;
}

[[gnu::cold, gnu::noinline]] void Inbox::meet_senders() {
    first_records_.hand_over([this](std::uint32_t rank, const IncomingRecord& record) {
        peers_.of_rank(rank);
        take(record);
    });
}

Peer* Inbox::admit(const IncomingRecord& incoming) {
    const Bytes scratch(scratch_.get(), kMaxPlaintextSize);
    Record record;
    try {
        parse_header(incoming.bytes, record, incoming.protection, incoming.attachment);
        const bool compact = record.header.form == HeaderForm::compact;
        if (compact)
            record.header.sender.world = peers_.own_id().world;
        expect(!incoming.sender || *incoming.sender == record.header.sender,
               "it names another sender");
        Peer* const sender = peers_.sender_of(record.header);
        if (sender == nullptr) [[unlikely]] {
            first_records_.keep(incoming, record.header.sender.rank);
            return nullptr;
        }
        Peer& peer = *sender;
        split_off_tag(record, peer.opener.provider().tag_size());
        if (compact)
            peer.opener.number(record.header, parallel_open_.records_from(peer));
        const bool bulk = record.header.kind == RecordKind::bulk;
        const bool sealed = record.protection == Protection::sealed;
        if (bulk && sealed && parallel_open_.start(peer, record, incoming.lender))
            return sender;
        if (!parallel_open_.empty())
            settle();
        if (record.header.kind == RecordKind::forwarding) {
            peer.opener.open_forwarding(record, Receiver::block_destination(peer), incoming.lender);
            act(peer, record, record.piece);
            return sender;
        }
        act(peer, record,
            peer.opener.open(record, bulk ? Receiver::bulk_destination(peer, scratch) : scratch));
        return sender;
    } catch (const Malformed& reason) {
        const bool named =
            record.header.form == HeaderForm::compact || incoming.bytes.size() >= kHeaderSize;
        refuse(incoming.sender || !named ? incoming.sender : record.header.sender, reason.what());
    }
}

[[gnu::noinline]] void Inbox::settle() {
    parallel_open_.settle(
        [this](Peer& peer, const Record& record, ConstBytes plaintext, bool authentic) {
            try {
                peer.opener.count_opened_aside(record, authentic);
            } catch (const Malformed& reason) {
                refuse(peer.id, reason.what());
            }
            act(peer, record, plaintext);
            to_.sender.wake(peer);
        });
}

[[gnu::cold, gnu::noinline]] void Inbox::refuse(std::optional<ProcessId> sender,
                                                const char* reason) const {
    fail("authentication failed for a record from ",
         sender ? concat("rank ", sender->rank) : "an unknown rank", " to rank ", rank_, ": ",
         reason, ". The network, or something on it, has damaged or forged traffic");
}

[[gnu::cold, gnu::noinline]] void Inbox::refuse_frames(const Peer& peer,
                                                       const Malformed& reason) const {
    fail("an authentic record from ", name_of(peer), " to rank ", rank_,
         " breaks the protocol: ", reason.what());
}

void Inbox::act(Peer& peer, const Opened& record) {
    if (record.protection == Protection::sealed) {
        counters_.bytes_opened += record.sealed_size;
        ++counters_.records_opened;
    }
    bool windowed = record.kind != RecordKind::frames;
    try {
        if (record.kind == RecordKind::forwarding) {
            to_.receiver.on_forwarding_record(peer, record.plaintext.size());
        } else if (windowed) {
            to_.receiver.on_bulk(peer, record.plaintext);
        } else {
            windowed = read_frames(peer, record.plaintext);
        }
    } catch (const Malformed& reason) {
        refuse_frames(peer, reason);
    }
    if (windowed) {
        peer.receive_flow.count_record(record.size);
        opened_ += peer.foreign ? 0 : 1;
    }
}

bool Inbox::read_frames(Peer& peer, ConstBytes frames) {
    bool windowed = false;
    for (Reader in(frames); in.remaining() != 0;) {
        const auto type = static_cast<frame::Type>(in.get<std::uint8_t>());
        windowed = windowed || frame::needs_window(type);
        if (type == frame::Type::short_eager) [[likely]]
            to_.receiver.on_eager(peer, frame::read<frame::ShortEager>(in).widened(), in);
        else
            in = dispatch(peer, type, in);
    }
    return windowed;
}

// By value, so that the caller's reader can stay in registers.
[[gnu::noinline]] Reader Inbox::dispatch(Peer& peer, frame::Type type, Reader in) {
    read_frame(peer, type, in);
    return in;
}

void Inbox::read_frame(Peer& peer, frame::Type type, Reader& in) {
    switch (type) {
    case frame::Type::update:
        return peer.send_flow.apply(frame::read<frame::Update>(in));
    case frame::Type::eager:
        return to_.receiver.on_eager(peer, frame::read<frame::Eager>(in), in);
    case frame::Type::short_eager: // which read_frames() takes
        break;
    case frame::Type::synchronous:
        return to_.receiver.on_synchronous(peer, in);
    case frame::Type::matched:
        return to_.sender.on_matched(peer, frame::read<frame::Matched>(in));
    case frame::Type::rts:
        return to_.receiver.on_rts(peer, in);
    case frame::Type::cts:
        return to_.sender.on_cts(peer, frame::read<frame::Cts>(in));
    case frame::Type::data:
        return to_.receiver.on_data(peer, in);
    case frame::Type::size_claim:
        return to_.upcalls.size_claim_arrived(frame::read<frame::SizeClaim>(in));
    case frame::Type::piece:
        return to_.server.on_piece(peer, in);
    case frame::Type::reply:
        return to_.origin.on_reply(peer, in);
    case frame::Type::refusal:
        return to_.origin.on_refusal(peer, frame::read<rma::Refusal>(in));
    case frame::Type::sync: {
        const auto sync = frame::read<rma::Sync>(in);
        return sync.step < rma::Sync::post ? to_.server.on_sync(peer, sync)
                                           : to_.origin.on_sync(peer, sync);
    }
    case frame::Type::cancel:
        return to_.receiver.on_cancel(peer, in);
    case frame::Type::cancelled:
        return to_.sender.on_cancelled(peer, frame::read<frame::Cancelled>(in));
    case frame::Type::record_counts:
        return to_.termination.on_record_counts(peer, frame::read<frame::RecordCounts>(in));
    case frame::Type::wave_result:
        return to_.termination.on_wave_result(peer, frame::read<frame::WaveResult>(in));
    case frame::Type::disconnect:
        return to_.disconnects.on_disconnect(peer);
    case frame::Type::suspend:
        return Disconnects::on_suspend(peer);
    case frame::Type::long_eager:
        return to_.receiver.on_long_eager(peer, in);
    case frame::Type::limit_request:
        return to_.grants.on_limit_request(peer, frame::read<frame::LimitRequest>(in));
    case frame::Type::grant:
        return to_.limits.on_grant(peer, frame::read<frame::Grant>(in));
    case frame::Type::recall:
        return to_.sender.queue_control(peer, to_.limits.on_recall(peer));
    case frame::Type::release:
        return to_.grants.on_release(peer);
    case frame::Type::port:
        return to_.upcalls.port_frame_arrived(peer, frame::read<frame::MpiPort>(in));
    }
    throw Malformed("a frame is of an unknown type");
}

} // namespace mpisecure
