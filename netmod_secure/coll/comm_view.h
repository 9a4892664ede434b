#pragma once

#include "base/non_copyable.h"
#include "crypto/secret.h"

#include <vector>

namespace mpisecure {

using Rank = std::uint32_t; // in the communicator
using Node = std::uint32_t; // numbered from zero, among those that the communicator has

// Where a communicator's ranks are. Every one of them sees the same.
class RankMap {
  public:
    RankMap(std::vector<std::uint32_t> world_ranks, std::span<const std::uint32_t> node_ids);

    [[nodiscard]] Rank ranks() const { return static_cast<Rank>(world_ranks_.size()); }
    [[nodiscard]] Node nodes() const { return static_cast<Node>(starts_.size() - 1); }
    [[nodiscard]] std::size_t largest_node() const { return largest_node_; }
    [[nodiscard]] std::span<const std::uint32_t> world_ranks() const { return world_ranks_; }

    [[nodiscard]] Node node_of(Rank rank) const { return nodes_[rank]; }
    // In rising order.
    [[nodiscard]] std::span<const Rank> members(Node node) const {
        return std::span(members_).subspan(starts_[node], starts_[node + 1] - starts_[node]);
    }
    // Its index among its node's members.
    [[nodiscard]] std::uint32_t place_of(Rank rank) const { return places_[rank]; }
    // Places go round a node that has too few.
    [[nodiscard]] Rank member_at(Node node, std::size_t place) const {
        return members(node)[place % members(node).size()];
    }
    // The rank that has the same place on that node.
    [[nodiscard]] Rank counterpart(Rank rank, Node node) const {
        return member_at(node, place_of(rank));
    }

  private:
    std::vector<std::uint32_t> world_ranks_;
    std::vector<Node> nodes_;
    std::vector<std::uint32_t> places_;
    std::vector<Rank> members_;
    std::vector<std::size_t> starts_;
    std::size_t largest_node_ = 0;
};

// What one rank keeps of a communicator within one world. A reused context id gets a new one, and
// so a new chain.
struct CommView : NonCopyable {
    // Ranks are taken to arrive apart for this many calls, from the one in which they did so.
    static constexpr unsigned kCallsApart = 8;

    CommView(std::uint16_t context_id, Rank own_rank, std::shared_ptr<const RankMap> ranks,
             bool unsealed)
        : context(context_id), rank(own_rank), map(std::move(ranks)),
          unsealed_within_nodes(unsealed) {}

    std::uint16_t context;
    Rank rank;
    std::shared_ptr<const RankMap> map;
    bool unsealed_within_nodes;
    Secret chain = Secret::random();
    unsigned calls_apart = kCallsApart - 1; // that are left
};

} // namespace mpisecure
