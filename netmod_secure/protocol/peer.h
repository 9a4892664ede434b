#pragma once

#include "base/list.h"
#include "channel/opener.h"
#include "channel/sealer.h"
#include "fabric/fabric.h"
#include "keys/key_schedule.h"
#include "protocol/flow_control.h"

namespace mpisecure {

struct SendDescriptor;
struct ReceiveOp;
struct SendOp;

// Everything about one other process, made at first contact and kept to the end,
// so that its counters never restart. Its node is for the sender's ready list.
struct Peer : ListNode {
    Peer(Card peer_card, PairKeys keys, Provider& provider, ProcessId self, RekeyLimits limits)
        : id(peer_card.id()), fingerprint(peer_card.authenticator()),
          card(std::make_unique<Card>(std::move(peer_card))), foreign(id.world != self.world),
          sealer(provider, std::move(keys.sending), self, limits),
          opener(provider, std::move(keys.receiving)) {}

    ProcessId id;
    Digest fingerprint;
    std::unique_ptr<Card> card; // see PeerTable::card_of
    bool foreign;               // of another world, as after MPI_Comm_spawn
    Sealer sealer;
    Opener opener;
    SendFlow send_flow;
    ReceiveFlow receive_flow;
    EagerLimitRequest limit_request;
    Granted granted;

    // The outbox's.
    std::optional<Link> link;
    List<SendDescriptor> descriptors; // in sequence order
    std::size_t departing_cost = 0;

    // The sender's. Each queue keeps its order, and goes ahead of the next.
    List<SendOp> controls;
    List<SendOp> messages;
    List<SendOp> streams;
    std::size_t queued = 0;
    std::size_t awaiting_cts = 0; // unanswered
    List<SendOp> sealed;          // waiting for their last record to leave

    // The receiver's: where bulk records go.
    ReceiveOp* inbound = nullptr;
    // Of those, what helpers are opening. See ParallelOpen.
    std::uint32_t records_aside = 0;
    std::uint32_t bytes_aside = 0;

    // The watchdog's.
    std::uint64_t awaited_last_round = 0;
    std::uint64_t followed_up_to = 0;
    int rounds_with_gap = 0;

    // See Disconnects.
    bool disconnecting = false;
    bool sent_disconnect = false;
    bool heard_disconnect = false;
    [[nodiscard]] bool disconnected() const { return sent_disconnect && heard_disconnect; }
};

inline std::string name_of(const Peer& peer) {
    return concat("rank ", peer.id.rank, peer.foreign ? " of a connected job" : "");
}

// The transport to a peer has failed, which is often the mere result of another fault.
class Unreachable : public Error {
  public:
    using Error::Error;
};

} // namespace mpisecure
