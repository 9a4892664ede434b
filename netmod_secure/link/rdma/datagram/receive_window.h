#pragma once

#include "link/rdma/datagram/packet.h"
#include "link/records.h"

#include <map>

namespace mpisecure::rdma {

// Puts a peer's pieces in order, and joins them into records. While they come in order, and each is
// a whole record, it keeps only a number.
class ReceiveWindow {
  public:
    // The memory for pieces that have overtaken others, from all peers together.
    static constexpr std::size_t kMostEarly = 16 * kMiB;
    // No sender has more than this unacknowledged.
    static constexpr std::size_t kMostAhead = kMiB;

    enum class Outcome : std::uint8_t {
        in_order,
        out_of_order, // it has overtaken others, or others are waiting for it
        duplicate,
        no_room,
        damaged, // the stream makes no sense from here on
    };

    class Sink {
      public:
        virtual void take_record(ConstBytes record, bool is_control, Lender* lender) = 0;

      protected:
        ~Sink() = default;
    };

    // All before this offset has arrived.
    [[nodiscard]] std::uint64_t next() const { return next_; }
    [[nodiscard]] bool has_gap() const { return pending_ && !pending_->early.empty(); }

    // `early_bytes` is the count for kMostEarly.
    Outcome add(const Piece& piece, Lender* lender, std::size_t& early_bytes, Sink& sink) {
        if (piece.offset != next_ || !piece.is(Piece::kEndsRecord) || pending_)
            return add_slowly(piece, early_bytes, sink);
        next_ = piece.end();
        sink.take_record(piece.bytes, piece.is(Piece::kControl), lender);
        return Outcome::in_order;
    }
    void describe_gaps(Status& status) const;

  private:
    struct Early {
        [[nodiscard]] std::size_t cost() const { return bytes.size() + 128; }

        std::vector<Byte> bytes;
        std::uint8_t flags;
    };
    struct Pending {
        std::map<std::uint64_t, Early> early; // by offset
        std::vector<Byte> record;             // its first pieces
    };

    [[gnu::noinline]] Outcome add_slowly(const Piece& piece, std::size_t& early_bytes, Sink& sink);
    Outcome keep(const Piece& piece, std::size_t& early_bytes);
    bool take(const Piece& piece, Sink& sink);

    std::uint64_t next_ = 0;
    std::unique_ptr<Pending> pending_;
};

} // namespace mpisecure::rdma
