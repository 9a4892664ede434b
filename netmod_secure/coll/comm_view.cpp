#include "coll/comm_view.h"

#include <numeric>

namespace mpisecure {

Groups::Groups(std::span<const std::uint32_t> labels)
    : group_of_(labels.size()), members_(labels.size()) {
    std::iota(members_.begin(), members_.end(), 0);
    std::ranges::stable_sort(members_, {}, [=](Rank rank) { return labels[rank]; });
    for (std::size_t at = 0; at < members_.size(); ++at) {
        if (at == 0 || labels[members_[at]] != labels[members_[at - 1]])
            starts_.push_back(at);
        group_of_[members_[at]] = static_cast<std::uint32_t>(starts_.size() - 1);
        largest_ = std::max(largest_, at + 1 - starts_.back());
    }
    starts_.push_back(members_.size());
}

} // namespace mpisecure
