#pragma once

#include "base/slab.h"
#include "link/rdma/datagram/packet.h"
#include "link/rdma/record_pool.h"

#include <utility>

namespace mpisecure::rdma {

// How many datagrams may be under way. Each loss takes two away, so a fabric that drops a few at
// random keeps its speed, and an overflowing queue brings the window down within a round trip.
class CongestionWindow {
  public:
    [[nodiscard]] unsigned datagrams() const { return parts_ / kParts; }

    // It doubles in each round trip until the first loss, and then grows by a sixteenth.
    void note_arrival() {
        parts_ = std::min(parts_ + (has_lost_ && parts_ >= kFew ? 1 : kParts), kMost);
    }
    void note_loss() {
        parts_ = parts_ >= kFew + 2 * kParts ? parts_ - 2 * kParts : std::min(parts_, kFew);
        has_lost_ = true;
    }
    // With thousands of senders, a receiver has no room for what overtakes a lost datagram. So one
    // that gets nothing through sends only the first that is missing.
    void note_total_loss() { parts_ = kParts; }

  private:
    static constexpr unsigned kParts = 16; // of a datagram
    static constexpr unsigned kFew = 4 * kParts;
    static constexpr unsigned kMost = 256 * kParts;

    unsigned parts_ = 16 * kParts;
    bool has_lost_ = false;
};

// The records that a peer has yet to acknowledge, and what has become of their datagrams. It has
// no clock: a datagram is lost once the peer reports something that was sent after it.
class SendWindow : NonCopyable {
  public:
    // One datagram's piece.
    struct Sent : ListNode {
        enum class State : std::uint8_t { under_way, lost, arrived };

        Piece piece;
        std::uint64_t number; // of its latest transmission
        std::uint32_t id;
        State state;
        bool was_resent;
    };

    struct Pools {
        RecordPool& records;
        Slab<Sent> sent{};
    };

    SendWindow(Pools& pools, std::uint64_t offset)
        : pools_(pools), acked_(offset), sent_(offset), committed_(offset), reserved_(offset) {}
    ~SendWindow();

    [[nodiscard]] bool empty() const { return acked_ == committed_; }
    [[nodiscard]] std::uint64_t acked() const { return acked_; }
    [[nodiscard]] std::uint64_t end() const { return committed_; }
    [[nodiscard]] std::size_t unsent() const { return committed_ - sent_; }
    [[nodiscard]] bool has_losses() const { return lost_ != 0; }
    [[nodiscard]] bool has_work() const { return sent_ != committed_ || lost_ != 0; }
    // The pool's memory that it holds.
    [[nodiscard]] std::size_t held() const { return held_; }

    Bytes reserve(std::size_t size, bool is_control = false) {
        RecordBuffer& record = pools_.records.take(size);
        records_.push_back(record);
        record.offset = std::exchange(reserved_, reserved_ + size);
        record.size = static_cast<std::uint32_t>(size);
        record.is_control = is_control;
        held_ += record.capacity;
        next_ = next_ != nullptr ? next_ : &record;
        end_of_controls_ = is_control ? reserved_ : end_of_controls_;
        return {record.start, size};
    }
    void commit(std::size_t size) { committed_ += size; }

    // Sends what was lost, and then what is new, as far as the congestion window allows. Before a
    // switch to a connection, it stops after the last control record. `send(piece, again)` gives
    // the transmission's number, or 0 if it has no room. Then the result is false.
    template <class Send>
    bool send_datagrams(std::size_t most, bool is_switching, Send send) {
        const std::uint64_t limit = is_switching ? end_of_controls_ : committed_;
        while (lost_ != 0 || sent_ < limit) {
            // What lies beyond a status's last range counts as under way until the first gap is
            // filled.
            if (under_way_ >= congestion_.datagrams() &&
                datagrams_.front().state != Sent::State::lost)
                return is_limited_ = true;
            Sent* const again = lost_ != 0 ? &first_lost() : nullptr;
            Piece piece = again != nullptr ? again->piece : next_piece(most);
            if (again != nullptr || is_ack_due(congestion_.datagrams()))
                piece.flags |= Piece::kWantsAck;
            const std::uint64_t number = send(piece, again != nullptr);
            if (number == 0)
                return false;
            ++under_way_;
            if (again != nullptr)
                note_resent(*again, number);
            else
                note_sent(piece, number);
        }
        is_limited_ = false;
        return true;
    }

    // A receiver takes segments only in order, so none may overtake a datagram.
    [[nodiscard]] bool may_send_segments() const {
        return datagrams_.empty() && sent_ >= end_of_controls_;
    }
    // `send(piece, record)` is false if it has no room, and then so is the result.
    template <class Send>
    bool send_segments(std::size_t most, Send send) {
        while (sent_ < committed_) {
            Piece piece = next_piece(most);
            if (is_ack_due(kSegmentsUnderWay))
                piece.flags |= Piece::kWantsAck;
            if (!send(piece, *next_))
                return false;
            move_past(piece);
        }
        return true;
    }
    // After a connection has gone, all that it may have lost is new again.
    void rewind();

    // Both are true if something has newly arrived. `ack` is as in a datagram.
    bool acknowledge(std::uint32_t ack) {
        const std::uint32_t news = ack - static_cast<std::uint32_t>(acked_);
        if (news == 0 || news > committed_ - acked_)
            return false;
        release_up_to(acked_ + news);
        return true;
    }
    bool apply(std::uint32_t ack, const Status& status);

  private:
    // A datagram that is overtaken by fewer than these is not yet taken for lost.
    static constexpr std::uint64_t kReordering = 3;
    static constexpr unsigned kSegmentsUnderWay = 256;
    static constexpr std::size_t kBytesPerAck = 128 * kKiB;

    [[nodiscard]] Piece next_piece(std::size_t most) const {
        const std::size_t rest = next_->end() - sent_;
        return {sent_,
                {next_->start + (sent_ - next_->offset), std::min(rest, most)},
                static_cast<std::uint8_t>((rest <= most ? Piece::kEndsRecord : 0) |
                                          (next_->is_control ? Piece::kControl : 0))};
    }
    // Four times in each window, so that it never runs dry.
    [[nodiscard]] bool is_ack_due(unsigned window) const {
        return pieces_since_request_ + 1 >= window / 4 || bytes_since_request_ >= kBytesPerAck;
    }
    void move_past(const Piece& piece) {
        sent_ = piece.end();
        if (piece.is(Piece::kEndsRecord))
            next_ = records_.after(*next_);
        ++pieces_since_request_;
        bytes_since_request_ += piece.bytes.size();
        if (piece.is(Piece::kWantsAck))
            pieces_since_request_ = bytes_since_request_ = 0;
    }
    void note_sent(const Piece& piece, std::uint64_t number) {
        Sent& sent = pools_.sent.acquire();
        sent.piece = piece;
        sent.number = number;
        sent.state = Sent::State::under_way;
        sent.was_resent = false;
        datagrams_.push_back(sent);
        move_past(piece);
    }
    Sent& first_lost();
    void note_resent(Sent& sent, std::uint64_t number);
    void note_arrival(Sent& sent);
    void release_up_to(std::uint64_t offset);
    void forget_datagrams();

    Pools& pools_;
    List<RecordBuffer> records_;
    RecordBuffer* next_ = nullptr; // has the first byte that is unsent
    List<Sent> datagrams_;         // by offset
    // Offsets, in rising order.
    std::uint64_t acked_;
    std::uint64_t sent_;
    std::uint64_t committed_;
    std::uint64_t reserved_;
    std::uint64_t end_of_controls_ = 0;
    std::uint64_t latest_arrival_ = 0; // a transmission's number
    std::size_t held_ = 0;
    std::size_t pieces_since_request_ = 0;
    std::size_t bytes_since_request_ = 0;
    unsigned under_way_ = 0;
    unsigned lost_ = 0;
    CongestionWindow congestion_;
    bool is_limited_ = false; // by the congestion window, which otherwise must not grow
};

} // namespace mpisecure::rdma
