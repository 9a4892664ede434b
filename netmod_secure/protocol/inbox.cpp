#include "protocol/inbox.h"

namespace mpisecure {

void Inbox::take(ConstBytes bytes, Protection protection) {
    Peer& peer = admit(bytes, protection, true);
    while (peer.opener.has_gap()) {
        const auto held = peer.opener.take_held();
        if (!held)
            break;
        admit(held->bytes, held->protection, false);
    }
    to_.sender.wake(peer);
}

Peer& Inbox::admit(ConstBytes bytes, Protection protection, bool arriving) {
    const Bytes scratch(scratch_.get(), kMaxPlaintextSize);
    Record record;
    try {
        parse_record(bytes, record, protection);
        Peer& peer = peers_.sender_of(record.header);
        const bool bulk = record.header.kind == RecordKind::bulk;
        const bool sealed = record.protection == Protection::sealed;
        if (bulk && sealed && arriving && parallel_open_.start(peer, record))
            return peer;
        if (!parallel_open_.empty())
            settle();
        if (record.header.sequence != peer.opener.next_sequence()) {
            peer.opener.hold(record, scratch);
            return peer;
        }
        if (record.header.kind == RecordKind::forwarding) {
            peer.opener.open_forwarding(record, Receiver::block_destination(peer));
            act(peer, record, record.forwarded());
            return peer;
        }
        act(peer, record,
            peer.opener.open(record, bulk ? Receiver::bulk_destination(peer, scratch) : scratch));
        if (sealed && !bulk)
            prefetch_.expect_from(peer, record.ciphertext.size());
        return peer;
    } catch (const Malformed& reason) {
        refuse(bytes.size() < kHeaderSize ? nullptr : &record, reason);
    }
}

void Inbox::settle() {
    parallel_open_.settle(
        [this](Peer& peer, const Record& record, ConstBytes plaintext, bool authentic) {
            try {
                peer.opener.count_opened_aside(record, authentic);
            } catch (const Malformed& reason) {
                refuse(&record, reason);
            }
            act(peer, record, plaintext);
            to_.sender.wake(peer);
        });
}

void Inbox::refuse(const Record* record, const Malformed& reason) const {
    fail("authentication failed for a record from ",
         record == nullptr ? "an unknown rank" : concat("rank ", record->header.sender.rank),
         " to rank ", rank_, ": ", reason.what(),
         ". The network, or something on it, has damaged or forged traffic");
}

void Inbox::act(Peer& peer, const Record& record, ConstBytes plaintext) {
    if (record.protection == Protection::sealed) {
        counters_.bytes_opened += record.ciphertext.size();
        ++counters_.records_opened;
    }
    bool windowed = record.header.kind != RecordKind::frames;
    try {
        if (record.header.kind == RecordKind::forwarding) {
            to_.receiver.on_forwarding_record(peer, plaintext.size());
        } else if (windowed) {
            to_.receiver.on_bulk(peer, plaintext);
        } else {
            for (Reader in(plaintext); in.remaining() != 0;) {
                const auto type = static_cast<frame::Type>(in.get<std::uint8_t>());
                windowed = windowed || frame::needs_window(type);
                dispatch(peer, type, in);
            }
        }
    } catch (const Malformed& reason) {
        fail("an authentic record from ", name_of(peer), " to rank ", rank_,
             " breaks the protocol: ", reason.what());
    }
    if (windowed) {
        peer.receive_flow.count_record(record.whole.size());
        opened_ += peer.foreign ? 0 : 1;
    }
}

void Inbox::dispatch(Peer& peer, frame::Type type, Reader& in) {
    switch (type) {
    case frame::Type::update:
        return peer.send_flow.apply(frame::read<frame::Update>(in));
    case frame::Type::eager:
        return to_.receiver.on_eager(peer, in);
    case frame::Type::rts:
        return to_.receiver.on_rts(peer, in);
    case frame::Type::cts:
        return to_.sender.on_cts(peer, frame::read<frame::Cts>(in));
    case frame::Type::data:
        return to_.receiver.on_data(peer, in);
    case frame::Type::active:
        return to_.receiver.on_active(peer, in);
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
    case frame::Type::long_eager:
        return to_.receiver.on_long_eager(peer, in);
    case frame::Type::forwarded:
        return to_.receiver.on_forwarded_block(peer, in);
    case frame::Type::limit_request:
        return to_.grants.on_limit_request(peer, frame::read<frame::LimitRequest>(in));
    case frame::Type::grant:
        return to_.limits.on_grant(peer, frame::read<frame::Grant>(in));
    case frame::Type::recall:
        return to_.sender.queue_control(peer, to_.limits.on_recall(peer));
    case frame::Type::release:
        return to_.grants.on_release(peer);
    }
    throw Malformed("a frame is of an unknown type");
}

} // namespace mpisecure
