#pragma once

#include "crypto/cipher_thread_pool.h"
#include "protocol/peer_table.h"

namespace mpisecure {

// Seals records straight into their link's memory, and commits them.
class Outbox : NonCopyable {
  public:
    struct Links {
        Transport& to_others;
        Link& to_self;
    };

    Outbox(Links links, Upcalls& upcalls, Identity& identity, PeerTable& peers,
           CipherThreadPool& pool, Counters& counters, std::size_t record_size)
        : links_(links), upcalls_(upcalls), identity_(identity), peers_(peers), thread_pool_(pool),
          counters_(counters), record_size_(record_size) {}

    // How much plaintext the next record should hold.
    std::size_t record_size(Peer& peer) {
        link_to(peer);
        return peer.link.record_size_;
    }
    // The same for a piece of a stream. A short stream is cut finer, so that the
    // receiver opens one piece while the next is sealed.
    std::size_t piece_size(Peer& peer, std::size_t stream_size);
    // The same for a burst of small messages. Zero if they gain nothing from sharing a record.
    std::size_t burst_size(Peer& peer) {
        return std::min(record_size(peer), link_to(peer).record_sizes().burst);
    }
    // So many bytes of one-sided frames need not wait for more.
    std::size_t one_sided_size(Peer& peer) {
        return std::min(record_size(peer), link_to(peer).record_sizes().one_sided);
    }

    // Once the peer has a link.
    static Protection protection_to(const Peer& peer) {
        return peer.link.unsealed_ != nullptr ? Protection::clear : Protection::sealed;
    }

    // Room for a record with this much plaintext, for the next post(). Empty if the link has none.
    Bytes reserve(Peer& peer, std::size_t plaintext_size) {
        Link& link = link_to(peer);
        return link.reserve(plaintext_size +
                            (peer.foreign ? overhead_to(peer) : peer.link.overhead_));
    }
    // The frames may be overwritten.
    void post_frames(Peer& peer, Bytes room, const Writer& frames);
    void post(Peer& peer, Bytes room, RecordKind kind, ConstBytes plaintext, Windowed windowed);
    // Both steps. False if the link has no room.
    bool try_post(Peer& peer, RecordKind kind, ConstBytes plaintext, Windowed windowed);

    // Posts the next bulk records of a stream that lies in one piece: one, or with helper
    // threads a batch. Gives how much of `rest` that was, which is zero if the link has no room.
    std::size_t post_stream(Peer& peer, ConstBytes rest, std::size_t stream_size);
    // The same for one record of a forwarded block.
    std::size_t post_block(Peer& peer, const ForwardedBlock& block, std::size_t offset);

    // As Link's, for a peer that may have no link.
    [[nodiscard]] static bool drain(Peer& peer) {
        return peer.link.link_ == nullptr || peer.link.link_->drain();
    }
    void close(Peer& peer);
    void cork(Peer& peer, bool corked) { link_to(peer).cork(corked); }

    // Reports the links that have finished connecting.
    void report_new_links() {
        if (!connecting_.empty()) [[unlikely]]
            std::erase_if(connecting_, [this](Peer* peer) { return report_link(*peer); });
    }

    // Whether a link has kept a record back since the last such question.
    bool take_backlog() { return has_backlog_ && std::exchange(has_backlog_, false); }
    [[nodiscard]] std::uint64_t committed() const { return committed_; }
    // Windowed records to ranks of our own world.
    [[nodiscard]] std::uint64_t posted() const { return posted_; }

  private:
    // A record whose nonce is spent, for any thread to seal.
    struct SealTask final : CipherThreadPool::Task {
        SealTask(Sealer& sealer, ConstBytes plaintext, Bytes reserved)
            : unwritten(sealer.seal(RecordKind::bulk, {}, plaintext)), room(reserved) {}
        void run(Provider& provider) override { sealed = unwritten.write_with(provider, room); }

        Sealer::Unwritten unwritten;
        Bytes room;
        std::optional<SealedRecord> sealed;
    };

    Link& link_to(Peer& peer) {
        return peer.link.link_ != nullptr ? *peer.link.link_ : connect(peer);
    }
    [[gnu::cold, gnu::noinline]] Link& connect(Peer& peer);
    void commit(Link& link, SealedRecord record) {
        link.commit(record);
        has_backlog_ |= link.has_backlog();
    }
    bool report_link(const Peer& peer);
    // Another world's process may not know us until it has answered.
    ConstBytes card_to_attach(const Peer& peer) {
        return peer.foreign && peer.opener.next_sequence() == 0 ? cross_job_card() : ConstBytes();
    }
    [[gnu::cold, gnu::noinline]] ConstBytes cross_job_card();
    [[gnu::noinline]] std::size_t overhead_to(const Peer& peer) {
        return peer.sealer.size_of(card_to_attach(peer).size(), 0, protection_to(peer));
    }
    std::size_t post_batch(Peer& peer, ConstBytes rest, std::size_t piece_size,
                           std::size_t helpers);
    void count_sealing(const Peer& peer, std::size_t plaintext_size);
    void count_record(Peer& peer, std::size_t record_size, Windowed windowed);

    Links links_;
    Upcalls& upcalls_;
    Identity& identity_;
    PeerTable& peers_;
    CipherThreadPool& thread_pool_;
    Counters& counters_;
    std::size_t record_size_;
    std::vector<Byte> cross_job_card_;
    std::vector<Peer*> connecting_;
    std::deque<SealTask> batch_;
    std::uint64_t committed_ = 0;
    std::uint64_t posted_ = 0;
    bool has_backlog_ = false;
};

} // namespace mpisecure
