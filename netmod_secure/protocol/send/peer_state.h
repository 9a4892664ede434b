// The parts of a Peer that the sending side runs.
#pragma once

#include "link/link.h"
#include "protocol/messaging.h"
#include "protocol/send/stream_queue.h"

namespace mpisecure {

class PeerLink {
    friend class Outbox;
    Link* link_ = nullptr;          // from the first record on
    LocalLink* unsealed_ = nullptr; // the same link, if records go in clear
    std::uint32_t record_size_ = 0; // how much plaintext a record should hold
    std::uint32_t overhead_ = 0;    // what a record adds to that, without a card
};

// The frames that have been written for a peer, and not yet sealed. Only a burst stays open from
// one call to the next, and its node is for the list of those.
class OpenRecord : public ListNode {
  public:
    explicit OpenRecord(Peer& peer) : peer_(peer) {}

    [[nodiscard]] bool is_open() const { return limit_ != 0; }
    [[nodiscard]] ConstBytes frames() const { return frames_.written(); }
    // Null if a frame of that size belongs in the next record. The first may pass the limit.
    Writer* room_for(std::size_t size) {
        return frames_.size() == 0 || frames_.size() + size <= limit_ ? &frames_ : nullptr;
    }

  private:
    friend class RecordBuilder;
    friend class Bursts;
    Peer& peer_;
    Writer frames_{{}};
    std::size_t limit_ = 0;
    Block burst_memory_;
    Time burst_began_;
    std::uint32_t last_round_ = 0; // in which a small message was sent
    std::uint32_t in_round_ = 0;   // how many were
};

// Its node is for the Sender's lists of peers that have work.
class SendSide : public ListNode {
  public:
    explicit SendSide(Peer& peer) : peer_(peer), record_(peer) {}

    // Whether anything has yet to reach the link.
    [[nodiscard]] bool has_queued() const { return has_backlog() || record_.is_open(); }
    // The same, not counting a burst that is being gathered.
    [[nodiscard]] bool has_backlog() const { return queued_ != 0 || !held_.empty(); }
    [[nodiscard]] bool has_queued_control() const { return !controls_.empty() || !held_.empty(); }
    [[nodiscard]] bool awaits_cts() const { return !awaiting_cts_.empty(); }
    // A running count of one-sided frames, which reach the link in order.
    [[nodiscard]] std::uint32_t one_sided_queued() const { return streams_.one_sided_added(); }
    [[nodiscard]] bool has_sent_one_sided(std::uint32_t count) const {
        return static_cast<std::int32_t>(one_sided_sent_ - count) >= 0;
    }
    [[nodiscard]] std::size_t one_sided_memory() const {
        std::size_t bytes = 0;
        streams_.one_sided().for_each(
            [&](const SendOp& op) { bytes += BlockPool::capacity_of(op.bytes); });
        return bytes;
    }
    // No more one-sided operations should be added for now.
    [[nodiscard]] bool is_far_behind() const { return queued_ >= kFarBehind; }

  private:
    static constexpr std::size_t kFarBehind = 16;

    friend class Sender;
    friend class RecordBuilder;
    friend class Bursts;
    Peer& peer_;
    OpenRecord record_; // ahead of all that follows
    // Records for which the link had no room, each followed by the sends that end in it.
    List<SendOp> held_;
    // Each queue keeps its order, and goes ahead of the next.
    List<SendOp> controls_; // with the data frames that need no stream
    List<SendOp> messages_;
    StreamQueue streams_;
    std::uint32_t queued_ = 0; // in those three
    std::uint32_t one_sided_sent_ = 0;
    List<SendOp> awaiting_cts_;
};

} // namespace mpisecure
