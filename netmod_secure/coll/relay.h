#pragma once

#include "coll/collective.h"

#include <list>

namespace mpisecure {

// Broadcast down a binary tree, and allgather round a ring, with each chunk sealed once.
// The tree and the ring are of node groups. In each, the members take turns to receive a chunk,
// pass it on still sealed, open it, and share the plaintext.
class Relay final : public Collective {
  public:
    Relay(Messaging& messaging, CommView& comm, const Call& call);

  private:
    // This rank's part in the way of one chunk.
    struct Hop {
        Rank origin = 0;
        std::size_t offset = 0;
        std::uint64_t serial = 0;
        Bytes place;
        Rank opener = 0; // in this rank's node group; in the origin's, the origin
        Rank from = 0;
        std::vector<Rank> onward;

        enum class State : std::uint8_t { awaited, receiving, passed_on, shared } state{};
        std::unique_ptr<ForwardedBlock> forwarded;
        Pending pending = 0;
    };

    bool advance() override;
    [[nodiscard]] std::vector<Rank> partners() const override;
    void admit_next();
    void route_down_tree(Hop& hop, std::size_t chunk) const;
    bool route_round_ring(Hop& hop, std::size_t chunk, std::size_t place, std::size_t step) const;
    void move(Hop& hop, bool& cipher_used);
    void share(Hop& hop);

    const Groups& groups_;
    std::size_t own_group_;
    std::size_t chunk_size_ = chunk_size();
    std::size_t hops_per_chunk_;
    std::size_t total_;
    std::size_t admitted_ = 0;
    std::size_t opening_ = 0;
    std::list<Hop> hops_;
};

} // namespace mpisecure
