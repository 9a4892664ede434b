#pragma once

#include "base/block_pool.h"
#include "base/slab.h"
#include "protocol/foresight.h"
#include "protocol/host.h"
#include "protocol/peer.h"

namespace mpisecure {

// A sealed record that the fabric still holds.
struct Departure : ListNode, Fabric::Ticket {
    std::uint32_t id = 0;
    Peer* peer = nullptr;
    std::uint64_t sequence = 0;
    std::size_t cost = 0;
    Block block;
};

// Seals records into buffers that all peers share, and hands them to the fabric.
class Outbox : Pinned {
  public:
    Outbox(Fabric& fabric, Host& host, Identity& identity, Foresight& foresight,
           std::size_t record_size)
        : fabric_(fabric), host_(host), identity_(identity), foresight_(foresight),
          record_size_(record_size) {}

    // Whether a record that needs the window may be posted now.
    [[nodiscard]] bool has_room(const Peer& peer) const;

    // How much plaintext the next record should hold.
    std::size_t record_size(Peer& peer);
    // The same for a piece of a stream. A short stream is cut finer, so that the
    // receiver opens one piece while the next is sealed.
    std::size_t piece_size(Peer& peer, std::size_t stream_size);

    void post(Peer& peer, RecordKind kind, ConstBytes plaintext);

    // For a frame that needs no window. There are few of them, so they are never refused.
    template <class Frame>
    void post_notice(Peer& peer, const Frame& notice) {
        static_assert(!frame::needs_window(Frame::kType));
        std::array<Byte, frame::kMaxFixedSize> plaintext{};
        Writer out(plaintext);
        frame::write(out, notice);
        seal_and_send(peer, RecordKind::frames, out.written());
    }

    // Takes back what the fabric has finished with, and says whose it was.
    Peer& reclaim(Fabric::Ticket& ticket);

    void disconnect(Peer& peer);

    [[nodiscard]] bool idle() const { return departures_.in_use() == 0; }
    // Records that needed the window, to ranks of our own world.
    [[nodiscard]] std::uint64_t posted() const { return posted_; }

  private:
    ConstBytes introduction();
    const Link& link_to(Peer& peer);
    std::size_t seal_and_send(Peer& peer, RecordKind kind, ConstBytes plaintext);

    Fabric& fabric_;
    Host& host_;
    Identity& identity_;
    Foresight& foresight_;
    std::vector<Byte> introduction_;
    std::size_t record_size_;
    // Whole pages, so that memory which UCX registers holds ciphertext alone.
    BlockPool buffers_{page_size()};
    Slab<Departure> departures_;
    std::size_t departing_cost_ = 0;
    std::uint64_t posted_ = 0;

    static std::size_t page_size();
};

} // namespace mpisecure
