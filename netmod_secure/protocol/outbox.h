#pragma once

#include "base/block_pool.h"
#include "base/slab.h"
#include "crypto/cipher_thread_pool.h"
#include "protocol/keystream_prefetch.h"
#include "protocol/peer_table.h"

namespace mpisecure {

// A sealed record that the fabric still holds.
struct SendDescriptor : ListNode, Fabric::Ticket {
    std::uint32_t id = 0;
    Peer* peer = nullptr;
    std::uint64_t sequence = 0;
    std::size_t cost = 0;
    Block block;
};

// Seals records into buffers that all peers share, and hands them to the fabric.
class Outbox : NonCopyable {
  public:
    Outbox(Fabric& fabric, Host& host, Identity& identity, PeerTable& peers,
           KeystreamPrefetch& prefetch, CipherThreadPool& pool, Counters& counters,
           std::size_t record_size)
        : fabric_(fabric), host_(host), identity_(identity), peers_(peers), prefetch_(prefetch),
          thread_pool_(pool), counters_(counters), record_size_(record_size) {}

    // Whether a record that needs the window may be posted now.
    [[nodiscard]] bool has_room(const Peer& peer) const {
        return peer.send_flow.window_open() &&
               (peer.descriptors.empty() ||
                (peer.departing_cost < kPeerBudget && departing_cost_ < kSharedBudget));
    }

    // How much plaintext the next record should hold.
    std::size_t record_size(Peer& peer);
    // The same for a piece of a stream. A short stream is cut finer, so that the
    // receiver opens one piece while the next is sealed.
    std::size_t piece_size(Peer& peer, std::size_t stream_size);

    void post(Peer& peer, RecordKind kind, ConstBytes plaintext);
    // Posts the next bulk records of a stream that lies in one piece: one, or with helper
    // threads a batch. Gives how much of `rest` that was.
    std::size_t post_stream(Peer& peer, ConstBytes rest, std::size_t stream_size);
    // The same for one record of a forwarded block.
    std::size_t post_block(Peer& peer, const ForwardedBlock& forwarded, std::size_t offset);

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

    [[nodiscard]] bool idle() const { return departing_cost_ == 0; }
    // Records that needed the window, to ranks of our own world.
    [[nodiscard]] std::uint64_t posted() const { return posted_; }

  private:
    // Limits on what the fabric holds, for one peer and for all. Past the second, each
    // peer may still have one record, so peers that stall cannot stop the others.
    static constexpr std::size_t kPeerBudget = 512 * kKiB;
    static constexpr std::size_t kSharedBudget = 16 * kMiB;

    // A record whose nonce is spent, for any thread to seal.
    struct SealTask final : CipherThreadPool::Task {
        SealTask(Peer& peer, ConstBytes plaintext)
            : sequence(peer.sealer.next_sequence()),
              record(peer.sealer.seal(RecordKind::bulk, {}, plaintext)) {}
        void run(Provider& provider) override { record.write_with(provider, descriptor->buffer); }

        std::uint64_t sequence;
        Sealer::Sealed record;
        SendDescriptor* descriptor = nullptr;
        bool given_out = false;
    };

    const Link& link_to(Peer& peer) {
        return peer.link && !peer.disconnected() ? *peer.link : connect(peer);
    }
    const Link& connect(Peer& peer);
    ConstBytes card_to_attach(const Peer& peer);
    std::size_t post_batch(Peer& peer, ConstBytes rest, std::size_t piece_size,
                           std::size_t helpers);
    std::size_t seal_and_send(Peer& peer, RecordKind kind, ConstBytes plaintext);
    void count_sealing(const Peer& peer, std::size_t plaintext_size);
    void count_posted(Peer& peer, std::size_t record_size);
    SendDescriptor& prepare(Peer& peer, std::uint64_t sequence, std::size_t size);
    template <class Way, class Outgoing>
    std::size_t hand_over(const Way& way, Outgoing& record, SendDescriptor& descriptor);

    Fabric& fabric_;
    Host& host_;
    Identity& identity_;
    PeerTable& peers_;
    KeystreamPrefetch& prefetch_;
    CipherThreadPool& thread_pool_;
    Counters& counters_;
    std::vector<Byte> cross_job_card_;
    std::size_t record_size_;
    // What UCX registers with an adapter holds ciphertext alone, before and after.
    BlockPool sealed_buffers_{BlockPool::OwnPages()};
    BlockPool clear_buffers_{256};
    Slab<SendDescriptor> descriptors_;
    SendDescriptor* spare_ = nullptr; // the last that left at once, with its buffer
    std::deque<SealTask> batch_;
    std::size_t departing_cost_ = 0;
    std::uint64_t posted_ = 0;
};

} // namespace mpisecure
