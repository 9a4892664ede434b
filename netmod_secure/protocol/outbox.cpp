#include "protocol/outbox.h"

#include <unistd.h>

namespace mpisecure {
namespace {

// Limits on what the fabric holds, for one peer and for all. Past the second, each
// peer may still have one record, so peers that stall cannot stop the others.
constexpr std::size_t kPeerBudget = 512 * kKiB;
constexpr std::size_t kSharedBudget = 16 * kMiB;
constexpr std::size_t kLeastCost = 16 * kKiB;

} // namespace

std::size_t Outbox::page_size() {
    return static_cast<std::size_t>(getpagesize());
}

bool Outbox::has_room(const Peer& peer) const {
    return peer.send_flow.window_open() &&
           (peer.departures.empty() ||
            (peer.departing_cost < kPeerBudget && departing_cost_ < kSharedBudget));
}

std::size_t Outbox::record_size(Peer& peer) {
    const std::size_t size = link_to(peer).record_size;
    return departing_cost_ < kSharedBudget ? size : std::min(size, kLeastCost);
}

std::size_t Outbox::piece_size(Peer& peer, std::size_t stream_size) {
    constexpr std::size_t kPieces = 16;
    return std::min(record_size(peer),
                    std::max(link_to(peer).short_record_size, stream_size / kPieces));
}

const Link& Outbox::link_to(Peer& peer) {
    if (peer.parted()) [[unlikely]]
        fail("cannot send to ", name_of(peer), ": it has called MPI_Finalize");
    if (!peer.link) [[unlikely]] {
        try {
            peer.link = fabric_.connect(peer.card.address(), &peer);
        } catch (const Error& error) {
            throw Unreachable(concat("cannot reach ", name_of(peer), ": ", error.what()));
        }
        if (record_size_ != 0)
            peer.link->record_size = peer.link->short_record_size = record_size_;
        host_.connected(peer.card.id(), *peer.link);
    }
    return *peer.link;
}

ConstBytes Outbox::introduction() {
    if (introduction_.empty())
        introduction_ = identity_.introduce(identity_.card());
    return introduction_;
}

void Outbox::disconnect(Peer& peer) {
    if (peer.link)
        fabric_.disconnect(*peer.link);
    peer.link.reset();
}

void Outbox::post(Peer& peer, RecordKind kind, ConstBytes plaintext) {
    peer.send_flow.count_record(seal_and_send(peer, kind, plaintext));
    posted_ += peer.foreign ? 0 : 1;
}

std::size_t Outbox::seal_and_send(Peer& peer, RecordKind kind, ConstBytes plaintext) {
    const Link& link = link_to(peer);
    // Another world's process may not know us until it has answered.
    const ConstBytes card =
        peer.foreign && peer.opener.next_sequence() == 0 ? introduction() : ConstBytes();
    Departure& departure = departures_.acquire();
    departure.peer = &peer;
    departure.sequence = peer.sealer.next_sequence();
    auto record = peer.sealer.seal(kind, card, plaintext);
    if (kind == RecordKind::frames)
        foresight_.expect_to(peer);
    const std::size_t size = record.size();
    departure.block = buffers_.take(size);
    departure.buffer = {departure.block.get(), size};
    try {
        if (fabric_.send(link, record, departure)) {
            departures_.release(departure);
            return size;
        }
    } catch (const Error& error) {
        throw Unreachable(concat("cannot send to ", name_of(peer), ": ", error.what()));
    }
    departure.cost = std::max(size, kLeastCost);
    peer.departures.push_back(departure);
    peer.departing_cost += departure.cost;
    departing_cost_ += departure.cost;
    return size;
}

Peer& Outbox::reclaim(Fabric::Ticket& ticket) {
    auto& departure = static_cast<Departure&>(ticket);
    Peer& peer = *departure.peer;
    peer.departing_cost -= departure.cost;
    departing_cost_ -= departure.cost;
    departure.unlink();
    departures_.release(departure);
    return peer;
}

} // namespace mpisecure
