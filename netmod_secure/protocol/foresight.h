#pragma once

#include "protocol/peer.h"

namespace mpisecure {

// Spends idle polls on the next records of the peers that were last talked to.
class Foresight : Pinned {
  public:
    void expect_from(Peer& peer) { add({&peer, false}); }
    void expect_to(Peer& peer) { add({&peer, true}); }

    // Does one short piece of work, so that a record which arrives meanwhile waits little.
    void step() {
        if (count_ == 0)
            return;
        const Direction next = expected_[--count_];
        if (next.outward)
            next.peer->sealer.prepare_next();
        else
            next.peer->opener.prepare_next();
    }

  private:
    struct Direction {
        Peer* peer;
        bool outward;
        bool operator==(const Direction&) const = default;
    };

    void add(Direction direction) {
        if (count_ < expected_.size() &&
            std::ranges::count(std::span(expected_).first(count_), direction) == 0)
            expected_[count_++] = direction;
    }

    std::array<Direction, 16> expected_{};
    std::size_t count_ = 0;
};

} // namespace mpisecure
