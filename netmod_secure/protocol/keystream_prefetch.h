#pragma once

#include "protocol/peer.h"

namespace mpisecure {

// Uses idle polls to compute keystream for the next two records to or from each recent peer.
// Each is expected to be as long as the one two before it, which suits a burst too: its first
// message has a record of its own, and the rest share the next.
class KeystreamPrefetch : NonCopyable {
  public:
    // After a record of this size.
    void expect_from(Peer& peer, std::size_t size) {
        add({&peer, false, is_odd(peer.opener.next_sequence() + 1), size});
    }
    void expect_to(Peer& peer, std::size_t size) {
        add({&peer, true, is_odd(peer.sealer.next_sequence() + 1), size});
    }

    // Does one short piece of work, so that a record which arrives meanwhile waits little.
    void step() {
        if (first_ == end_)
            return;
        const Expected next = expected_[first_++];
        if (first_ == end_)
            first_ = end_ = 0;
        if (next.outward)
            prepare(next.peer->sealer, next);
        else
            prepare(next.peer->opener, next);
    }

  private:
    struct Expected {
        Peer* peer;
        bool outward;
        bool odd; // its sequence number
        std::size_t size;
    };

    static bool is_odd(std::uint64_t sequence) { return sequence % 2 != 0; }

    template <class End>
    static void prepare(End& end, const Expected& record) {
        const std::uint64_t next = end.next_sequence();
        end.prepare(is_odd(next) == record.odd ? next : next + 1,
                    record.size + frame::kMaxFixedSize); // an update may join it
    }

    void add(const Expected& record) {
        std::size_t at = first_;
        while (at < end_ &&
               (expected_[at].peer != record.peer || expected_[at].outward != record.outward ||
                expected_[at].odd != record.odd))
            ++at;
        if (at < expected_.size()) {
            expected_[at] = record;
            end_ = std::max(end_, at + 1);
        }
    }

    std::array<Expected, 16> expected_{};
    std::size_t first_ = 0;
    std::size_t end_ = 0;
};

} // namespace mpisecure
