// From the job secret to the key of one direction of one pair. See doc/protocol.md.
#pragma once

#include "keys/card.h"

#include <string>

namespace mpisecure {

// Where this process stands in its job, as the process manager tells it.
struct Placement {
    std::string job_name;
    std::uint32_t rank = 0;
    std::uint32_t size = 1;
};

struct PairKeys {
    Secret sending;
    Secret receiving;
};

// This process's secrets, and the card that goes with them.
class Identity {
  public:
    Identity(Secret job_secret, const Placement& placement, ConstBytes address,
             Secret private_key = Secret::random());

    [[nodiscard]] const Card& card() const { return card_; }
    [[nodiscard]] bool in_forked_child() const { return !private_key_.alive(); }

    [[nodiscard]] Card verify(ConstBytes encoded) const {
        return Card::verify(job_secret_, encoded);
    }

    // Once for each card: the same card gives the same keys, and nonces start at zero.
    [[nodiscard]] PairKeys keys_for(const Card& peer) const;

  private:
    Secret job_secret_;
    Secret private_key_;
    Card card_;
};

// One step of the ratchet. The result does not reveal the key that it came from.
Secret next_key(const Secret& key);

} // namespace mpisecure
