#pragma once

#include "base/block_pool.h"
#include "base/slab.h"
#include "match/match_queues.h"
#include "protocol/counters.h"
#include "protocol/peer.h"
#include "protocol/upcalls.h"

#include <map>

namespace mpisecure {

// A message that came before its receive: its payload, an RTS, or both.
struct UnexpectedMessage : UnexpectedQueue::Entry, Message {
    std::uint32_t id = 0;
    Peer* peer = nullptr;
    std::optional<std::uint32_t> rts; // the sender's id for it
    bool may_be_withdrawn = false;
    Block payload;
    // What covers the payload: UNEXPECTED_MEMORY, the sender's credit, or the sender's grant.
    std::size_t charge = 0;
    bool holds_credit = false;
    bool granted = false;
    ReceiveOp* filler = nullptr; // while its payload is still coming
};

// Keeps unexpected messages within bounds. While UNEXPECTED_MEMORY lasts, a message
// is charged to it and its sender gets the credit back, as if it had been received.
class UnexpectedMessages : NonCopyable {
  public:
    UnexpectedMessages(std::size_t memory, std::size_t most_messages, MatchOptions matching,
                       Counters& counters)
        : memory_left_(memory), most_messages_(most_messages), counters_(counters),
          queue_(matching) {}

    UnexpectedMessage& keep(Peer& peer, const Envelope& envelope, ConstBytes payload);
    void keep(Peer& peer, const frame::Synchronous& synchronous, ConstBytes payload) {
        note_rts(keep(peer, synchronous.envelope, payload), synchronous.send_id);
    }
    void keep(Peer& peer, const frame::Rts& rts) {
        note_rts(add(peer, rts.envelope, rts.size), rts.send_id);
    }
    // With room for the payload.
    UnexpectedMessage& keep(Peer& peer, const frame::LongEager& eager);

    UnexpectedMessage* find(const MatchKey& pattern) {
        return static_cast<UnexpectedMessage*>(queue_.find(pattern));
    }
    // Removes the earliest match from the queue. It lasts until discard().
    UnexpectedMessage* matched_probe(const MatchKey& pattern) {
        auto* message = static_cast<UnexpectedMessage*>(queue_.take_match(pattern));
        if (message != nullptr && message->rts)
            note_match(*message);
        return message;
    }
    void discard(UnexpectedMessage& message);

    // False if the RTS has matched.
    bool withdraw(const Peer& peer, const frame::Cancel& cancel);

  private:
    UnexpectedMessage& add(Peer& peer, const Envelope& envelope, std::size_t size);
    void make_room(UnexpectedMessage& message);
    void note_rts(UnexpectedMessage& message, std::uint32_t send_id);
    void note_match(UnexpectedMessage& message);

    std::size_t memory_left_;
    std::size_t most_messages_;
    Counters& counters_;
    BlockPool payloads_{16};
    Slab<UnexpectedMessage> messages_;
    UnexpectedQueue queue_;
    // Each RTS in the queue, by its sender and id. Only a program that cancels pays for it.
    std::map<std::pair<const Peer*, std::uint32_t>, UnexpectedMessage*> index_;
    bool is_indexed_ = false;
};

} // namespace mpisecure
