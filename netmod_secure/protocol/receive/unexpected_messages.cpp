#include "protocol/receive/unexpected_messages.h"

namespace mpisecure {

UnexpectedMessage& UnexpectedMessages::add(Peer& peer, const Envelope& envelope, std::size_t size) {
    if (messages_.in_use() >= most_messages_)
        fail("more than ", most_messages_, " messages wait for a receive, the latest from ",
             name_of(peer),
             ": receive them sooner, or raise MPIR_CVAR_CH4_SECURE_UNEXPECTED_MESSAGES");
    UnexpectedMessage& message = messages_.acquire();
    message.peer = &peer;
    message.envelope = envelope;
    message.size = size;
    message.sender = peer.id.rank;
    queue_.add(message, key_of(envelope));
    counters_.unexpected.raise(1);
    return message;
}

void UnexpectedMessages::make_room(UnexpectedMessage& message) {
    message.payload = payloads_.take(message.size);
    counters_.unexpected_bytes.raise(message.size);
    if (message.granted)
        return;
    if (const std::size_t cost = credit_cost(payloads_.capacity_for(message.size));
        cost <= memory_left_) {
        message.charge = cost;
        memory_left_ -= cost;
    } else {
        message.holds_credit = true;
        message.peer->receive_flow.hold_credit(message.size);
    }
}

[[gnu::noinline, gnu::flatten]] UnexpectedMessage&
UnexpectedMessages::keep(Peer& peer, const Envelope& envelope, ConstBytes payload) {
    UnexpectedMessage& message = add(peer, envelope, payload.size());
    make_room(message);
    copy_bytes(payload, message.payload.get());
    return message;
}

void UnexpectedMessages::note_rts(UnexpectedMessage& message, std::uint32_t send_id) {
    message.rts = send_id;
    message.may_be_withdrawn = true;
    if (is_indexed_)
        index_[{message.peer, send_id}] = &message;
}

[[gnu::noinline]] void UnexpectedMessages::note_match(UnexpectedMessage& message) {
    message.may_be_withdrawn = false;
    index_.erase({message.peer, message.rts.value_or(0)});
}

UnexpectedMessage& UnexpectedMessages::keep(Peer& peer, const frame::LongEager& eager) {
    UnexpectedMessage& message = add(peer, eager.envelope, eager.size);
    message.granted = eager.granted != 0;
    make_room(message);
    return message;
}

void UnexpectedMessages::discard(UnexpectedMessage& message) {
    counters_.unexpected.lower(1);
    counters_.unexpected_bytes.lower(message.payload ? message.size : 0);
    memory_left_ += message.charge;
    if (message.holds_credit)
        message.peer->receive_flow.release_credit(message.size);
    messages_.release(message);
}

bool UnexpectedMessages::withdraw(const Peer& peer, const frame::Cancel& cancel) {
    if (!std::exchange(is_indexed_, true))
        messages_.for_each([this](UnexpectedMessage& message) {
            if (message.may_be_withdrawn)
                index_[{message.peer, message.rts.value_or(0)}] = &message;
        });
    const auto found = index_.extract({&peer, cancel.send_id});
    if (!found)
        return false;
    queue_.remove(*found.mapped());
    discard(*found.mapped());
    return true;
}

} // namespace mpisecure
