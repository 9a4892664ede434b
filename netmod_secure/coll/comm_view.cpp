#include "coll/comm_view.h"

#include <numeric>

namespace mpisecure {

RankMap::RankMap(std::vector<std::uint32_t> world_ranks, std::span<const std::uint32_t> node_ids)
    : world_ranks_(std::move(world_ranks)), nodes_(ranks()), places_(ranks()), members_(ranks()) {
    std::iota(members_.begin(), members_.end(), 0);
    std::ranges::stable_sort(members_, {}, [=](Rank rank) { return node_ids[rank]; });
    for (std::size_t at = 0; at < members_.size(); ++at) {
        if (at == 0 || node_ids[members_[at]] != node_ids[members_[at - 1]])
            starts_.push_back(at);
        nodes_[members_[at]] = static_cast<Node>(starts_.size() - 1);
        places_[members_[at]] = static_cast<std::uint32_t>(at - starts_.back());
        largest_node_ = std::max(largest_node_, at + 1 - starts_.back());
    }
    starts_.push_back(members_.size());
}

} // namespace mpisecure
