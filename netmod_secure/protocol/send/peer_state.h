// The parts of a Peer that the sending side runs.
#pragma once

#include "base/list.h"
#include "link/link.h"

namespace mpisecure {

struct Peer;
struct SendOp;

class PeerLink {
  public:
    [[nodiscard]] bool may_reorder() const { return link_ != nullptr && link_->may_reorder(); }

  private:
    friend class Outbox;
    Link* link_ = nullptr;          // from the first record on
    LocalLink* unsealed_ = nullptr; // the same link, if records go in clear
};

// Its node is for the Sender's lists of peers that have work.
class SendSide : public ListNode {
  public:
    explicit SendSide(Peer& peer) : peer_(peer) {}

    // Whether anything has yet to reach the link.
    [[nodiscard]] bool has_queued() const { return queued_ != 0 || !held_.empty(); }
    [[nodiscard]] bool has_queued_control() const { return !controls_.empty() || !held_.empty(); }
    [[nodiscard]] bool awaits_cts() const { return !awaiting_cts_.empty(); }

  private:
    friend class Sender;
    Peer& peer_;
    // Records for which the link had no room, each followed by the sends that end in it.
    List<SendOp> held_;
    // Each queue keeps its order, and goes ahead of the next.
    List<SendOp> controls_;
    List<SendOp> messages_;
    List<SendOp> streams_;
    std::size_t queued_ = 0; // in those three
    List<SendOp> awaiting_cts_;
};

} // namespace mpisecure
