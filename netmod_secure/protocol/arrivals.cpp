#include "protocol/arrivals.h"

namespace mpisecure {

Arrival& Arrivals::add(Peer& peer, const Envelope& envelope, std::size_t size) {
    if (arrivals_.in_use() >= most_messages_)
        fail("more than ", most_messages_, " messages wait for a receive, the latest from ",
             name_of(peer),
             ": receive them sooner, or raise MPIR_CVAR_CH4_SECURE_UNEXPECTED_MESSAGES");
    Arrival& arrival = arrivals_.acquire();
    arrival.peer = &peer;
    arrival.envelope = envelope;
    arrival.size = size;
    queue_.add(arrival, key_of(envelope));
    counters_.unexpected.raise(1);
    return arrival;
}

void Arrivals::keep(Peer& peer, const Envelope& envelope, ConstBytes payload) {
    Arrival& arrival = add(peer, envelope, payload.size());
    arrival.payload = payloads_.copy_of(payload);
    counters_.unexpected_bytes.raise(payload.size());
    if (const std::size_t cost = credit_cost(payloads_.capacity_for(payload.size()));
        cost <= memory_left_) {
        arrival.charge = cost;
        memory_left_ -= cost;
    } else {
        peer.receive_flow.hold_credit(payload.size());
    }
}

void Arrivals::keep(Peer& peer, const frame::Offer& offer) {
    add(peer, offer.envelope, offer.size).offer = offer.send_id;
}

Arrival& Arrivals::keep(Peer& peer, const frame::LongEager& eager) {
    Arrival& arrival = add(peer, eager.envelope, eager.size);
    arrival.granted = true;
    arrival.payload = payloads_.take(eager.size);
    counters_.unexpected_bytes.raise(eager.size);
    return arrival;
}

void Arrivals::discard(Arrival& arrival) {
    counters_.unexpected.lower(1);
    counters_.unexpected_bytes.lower(arrival.offer ? 0 : arrival.size);
    memory_left_ += arrival.charge;
    if (!arrival.offer && !arrival.granted && arrival.charge == 0)
        arrival.peer->receive_flow.release_credit(arrival.size);
    arrivals_.release(arrival);
}

bool Arrivals::withdraw(const Peer& peer, const frame::Cancel& cancel) {
    auto* entry = queue_.find_if(key_of(cancel.envelope), [&](const UnexpectedQueue::Entry& each) {
        const auto& arrival = static_cast<const Arrival&>(each);
        return arrival.peer == &peer && arrival.offer == cancel.send_id;
    });
    if (entry == nullptr)
        return false;
    queue_.remove(*entry);
    discard(static_cast<Arrival&>(*entry));
    return true;
}

} // namespace mpisecure
