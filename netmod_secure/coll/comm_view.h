#pragma once

#include "base/non_copyable.h"
#include "crypto/secret.h"

#include <vector>

namespace mpisecure {

using Rank = std::uint32_t; // in the communicator view

// Ranks in groups, such as nodes. Every rank of a communicator view sees the same.
class Groups {
  public:
    // Ranks with the same label are a group.
    explicit Groups(std::span<const std::uint32_t> labels);

    [[nodiscard]] std::size_t count() const { return starts_.size() - 1; }
    [[nodiscard]] std::size_t largest() const { return largest_; }
    [[nodiscard]] std::size_t of(Rank rank) const { return group_of_[rank]; }
    [[nodiscard]] std::span<const Rank> members(std::size_t group) const {
        return std::span(members_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
    }

  private:
    std::vector<std::uint32_t> group_of_;
    std::vector<Rank> members_;
    std::vector<std::size_t> starts_;
    std::size_t largest_ = 0;
};

// A communicator within one world. A reused context id gets a new one, and so a new chain.
struct CommView : NonCopyable {
    CommView(std::uint16_t context_id, Rank own_rank, std::vector<std::uint32_t> ranks_in_world,
             std::span<const std::uint32_t> node_ids, bool unsealed_within_nodes)
        : context(context_id), rank(own_rank), world_ranks(std::move(ranks_in_world)),
          nodes(node_ids), node_groups(unsealed_within_nodes ? node_ids : std::span(world_ranks)) {}

    [[nodiscard]] Rank size() const { return static_cast<Rank>(world_ranks.size()); }

    std::uint16_t context;
    Rank rank;
    std::vector<std::uint32_t> world_ranks;
    Groups nodes;
    Groups node_groups; // among which plaintext costs no cipher: nodes, or else each rank alone
    Secret chain = Secret::random();
};

} // namespace mpisecure
