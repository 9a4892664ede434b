#pragma once

#include "protocol/send/record_builder.h"

#include <utility>

namespace mpisecure {

// Gathers the small messages that a program sends to one peer between two rounds of progress, so
// that they share a record and a system call. The first of them is not gathered, and nor are the
// first few whose sends block.
//
// That pays only if the program sends several, and waits soon after. Where it does not, gathering
// pauses, for twice as many messages each time. Blocking sends have a pause of their own.
class Bursts : NonCopyable {
  public:
    Bursts(RecordBuilder& builder, Outbox& outbox, Upcalls& upcalls)
        : builder_(builder), outbox_(outbox), upcalls_(upcalls) {}
    // The peers outlive the memory of their bursts.
    ~Bursts();

    // Makes room in the peer's burst for a frame of that size. False if it is to go by itself.
    bool join(Peer& peer, std::size_t size, Gather gather) {
        OpenRecord& record = peer.send.record_;
        if (std::exchange(record.last_round_, round_) != round_) {
            record.in_round_ = 1;
            return false;
        }
        if (!record.is_open() && gather == MPISECURE_IN_A_ROW && ++record.in_round_ <= kFirstInARow)
            return false;
        if ((!record.is_open() || record.room_for(size) == nullptr) && !begin(peer, size, gather))
            return false;
        ++messages_;
        return true;
    }

    // True if nothing is gathered for that peer any more; false if its link has no room.
    bool post(Peer& peer) { return !peer.send.record_.is_open() || post(peer.send.record_); }
    void drop(Peer& peer);
    // Posts every burst that its link has room for.
    void end_round() {
        ++round_;
        if (messages_ != 0 || !open_.empty())
            post_all();
    }

    [[nodiscard]] bool empty() const { return open_.empty(); }

  private:
    static constexpr unsigned kFirstInARow = 3;

    // In messages that would have been gathered.
    struct Pause {
        std::size_t length = 0;
        std::size_t left = 0;
    };

    bool begin(Peer& peer, std::size_t size, Gather gather);
    bool post(OpenRecord& burst);
    void post_all();
    void judge_round();

    RecordBuilder& builder_;
    Outbox& outbox_;
    Upcalls& upcalls_;
    BlockPool memory_{kCacheLine};
    List<OpenRecord> open_;
    std::size_t open_count_ = 0;
    std::uint32_t round_ = 1;
    // Of this round.
    std::size_t messages_ = 0;
    std::size_t messages_at_post_ = 0; // when no burst was last left open
    std::size_t records_ = 0;
    bool late_ = false;
    bool sends_block_ = false;
    std::array<Pause, 2> pauses_; // by that
};

} // namespace mpisecure
