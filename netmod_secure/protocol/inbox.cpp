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
        if (bulk && sealed && arriving && openings_.start(peer, record))
            return peer;
        if (!openings_.empty())
            settle();
        if (record.header.sequence != peer.opener.next_sequence()) {
            peer.opener.hold(record, scratch);
            return peer;
        }
        if (record.header.kind == RecordKind::carrier) {
            peer.opener.unload(record, Receiver::cargo_destination(peer));
            act(peer, record, record.cargo());
            return peer;
        }
        act(peer, record,
            peer.opener.open(record, bulk ? Receiver::bulk_destination(peer, scratch) : scratch));
        if (sealed && !bulk)
            foresight_.expect_from(peer, record.ciphertext.size());
        return peer;
    } catch (const Malformed& reason) {
        refuse(bytes.size() < kHeaderSize ? nullptr : &record, reason);
    }
}

void Inbox::settle() {
    openings_.settle(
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
        if (record.header.kind == RecordKind::carrier) {
            to_.receiver.on_carrier(peer, plaintext.size());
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
    case frame::Type::offer:
        return to_.receiver.on_offer(peer, in);
    case frame::Type::accept:
        return to_.sender.on_accept(peer, frame::read<frame::Accept>(in));
    case frame::Type::data:
        return to_.receiver.on_data(peer, in);
    case frame::Type::active:
        return to_.receiver.on_active(peer, in);
    case frame::Type::cancel:
        return to_.receiver.on_cancel(peer, in);
    case frame::Type::cancelled:
        return to_.sender.on_cancelled(peer, frame::read<frame::Cancelled>(in));
    case frame::Type::tally:
        return to_.shutdown.on_tally(peer, frame::read<frame::Tally>(in));
    case frame::Type::verdict:
        return to_.shutdown.on_verdict(peer, frame::read<frame::Verdict>(in));
    case frame::Type::farewell:
        return to_.farewells.on_farewell(peer);
    case frame::Type::long_eager:
        return to_.receiver.on_long_eager(peer, in);
    case frame::Type::cargo:
        return to_.receiver.on_cargo(peer, in);
    case frame::Type::ask:
        return to_.grants.on_ask(peer, frame::read<frame::Ask>(in));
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
