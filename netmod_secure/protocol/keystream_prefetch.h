#pragma once

#include "protocol/peer.h"

namespace mpisecure {

// Uses idle polls to compute keystream for the next record to or from each recent peer.
class KeystreamPrefetch : NonCopyable {
  public:
    // The next record is likely to be of the last one's size.
    void expect_from(Peer& peer, std::size_t size) { add({&peer, false, size}); }
    void expect_to(Peer& peer, std::size_t size) { add({&peer, true, size}); }

    // Does one short piece of work, so that a record which arrives meanwhile waits little.
    // The oldest first: the direction that was used last is seldom the next.
    void step() {
        if (first_ == end_)
            return;
        const Direction next = expected_[first_++];
        if (first_ == end_)
            first_ = end_ = 0;
        const std::size_t size = next.size + frame::kMaxFixedSize; // an update may join it
        if (next.outward)
            next.peer->sealer.prepare_next(size);
        else
            next.peer->opener.prepare_next(size);
    }

  private:
    struct Direction {
        Peer* peer;
        bool outward;
        std::size_t size;
    };

    void add(const Direction& direction) {
        std::size_t at = first_;
        while (at < end_ &&
               (expected_[at].peer != direction.peer || expected_[at].outward != direction.outward))
            ++at;
        if (at < expected_.size()) {
            expected_[at] = direction;
            end_ = std::max(end_, at + 1);
        }
    }

    std::array<Direction, 16> expected_{};
    std::size_t first_ = 0;
    std::size_t end_ = 0;
};

} // namespace mpisecure
