#pragma once

#include "base/block_pool.h"
#include "base/slab.h"
#include "match/match_queues.h"
#include "protocol/counters.h"
#include "protocol/host.h"
#include "protocol/peer.h"

namespace mpisecure {

inline MatchKey key_of(const Envelope& envelope) {
    return {envelope.context, envelope.source, envelope.tag};
}

// A message that came before its receive: whole, or as an offer.
struct Arrival : UnexpectedQueue::Entry {
    std::uint32_t id = 0;
    Peer* peer = nullptr;
    Envelope envelope{};
    std::size_t size = 0;
    std::optional<std::uint32_t> offer; // the sender's id for it
    Block payload;
    std::size_t charge = 0;      // against the shared memory; if none, the sender's credit is held
    bool granted = false;        // then neither: the sender's grant covers it
    ReceiveOp* filler = nullptr; // while its payload is still coming
};

// Keeps unexpected messages within bounds. While the shared memory lasts, a message
// is charged to it and its sender gets the credit back, as if it had been received.
class Arrivals : Pinned {
  public:
    Arrivals(std::size_t memory, std::size_t most_messages, MatchOptions matching,
             Counters& counters)
        : memory_left_(memory), most_messages_(most_messages), counters_(counters),
          queue_(matching) {}

    void keep(Peer& peer, const Envelope& envelope, ConstBytes payload);
    void keep(Peer& peer, const frame::Offer& offer);
    // With room for the payload.
    Arrival& keep(Peer& peer, const frame::LongEager& eager);

    [[nodiscard]] Arrival* find(const MatchKey& pattern) const {
        return static_cast<Arrival*>(queue_.find(pattern));
    }
    // Removes the earliest match from the queue. It lasts until discard().
    Arrival* claim(const MatchKey& pattern) {
        return static_cast<Arrival*>(queue_.take_match(pattern));
    }
    void discard(Arrival& arrival);

    // False if the offer has been claimed.
    bool withdraw(const Peer& peer, const frame::Cancel& cancel);

  private:
    Arrival& add(Peer& peer, const Envelope& envelope, std::size_t size);

    std::size_t memory_left_;
    std::size_t most_messages_;
    Counters& counters_;
    BlockPool payloads_{16};
    Slab<Arrival> arrivals_;
    UnexpectedQueue queue_;
};

} // namespace mpisecure
