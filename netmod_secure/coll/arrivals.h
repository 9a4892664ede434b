#pragma once

#include "coll/call.h"

namespace mpisecure {

// What one rank knows of who has entered a call, and whose block it still awaits.
//
// A rank's blocks enter another node through one rank there, its gateway. That is the rank's
// counterpart, unless ranks have lately arrived apart: then it is one that is known to have come.
// Any block shows that its origin has. A rank that holds blocks back says so with a notice
// instead, and marks them, so that their receivers know to wait for the notice too.
class Arrivals : NonCopyable {
  public:
    // A block is awaited from each other rank that the call has a place for.
    explicit Arrivals(Call& call);

    // Whether to hold blocks for ranks that have not come. Ranks need not agree on it.
    [[nodiscard]] bool expects_skew() const { return call_.comm.calls_apart != 0; }

    // Call at the start of each step.
    void collect_notices();
    // Fails if that block is not awaited. `notified` is whether its origin sent us a notice.
    void note_block(Rank origin, bool notified);
    void notify(Rank other);
    // Those that have been heard from since the last call.
    std::vector<Rank> take_news() { return std::exchange(news_, {}); }

    [[nodiscard]] bool has_come(Rank rank) const { return ranks_[rank].heard; }
    [[nodiscard]] bool is_awaited(Rank rank) const { return ranks_[rank].awaited; }
    // Whether this rank is the usual gateway of one on another node.
    [[nodiscard]] bool serves(Rank other) const {
        return call_.map.node_of(other) != call_.node &&
               call_.map.counterpart(other, call_.node) == call_.rank;
    }
    // Whether more blocks for this node can be expected here.
    [[nodiscard]] bool serves_any_awaited() const { return served_awaited_ != 0; }

    // Among the node's ranks that are `suitable`, of which there must be one. None yet if it pays
    // to wait for news of that node.
    template <class Suitable>
    [[nodiscard]] std::optional<Rank> gateway_on(Node node, Suitable suitable) const;

    // Call at the end of each step. True each time that nothing has happened for a while.
    bool has_stalled(bool worked);
    [[nodiscard]] bool finished() const {
        return awaited_ == 0 && notices_due_ == 0 && transfers_ == 0;
    }
    // The awaited ranks that are nearest to this one on each side.
    [[nodiscard]] std::vector<Rank> nearest_awaited() const;

  private:
    struct Other {
        bool heard : 1 = false;
        bool awaited : 1 = false;
    };

    void hear(Rank rank);

    Call& call_;
    std::vector<Other> ranks_;
    std::vector<Rank> news_;
    std::size_t awaited_ = 0;
    std::size_t served_awaited_ = 0;
    std::ptrdiff_t notices_due_ = 0; // a notice may come before its block
    Pending transfers_ = 0;
    bool waited_last_time_;
    bool stepped_ = false;
    unsigned stalls_ = 0;
};

template <class Suitable>
std::optional<Rank> Arrivals::gateway_on(Node node, Suitable suitable) const {
    const std::size_t first = call_.map.place_of(call_.rank);
    const std::size_t count = call_.map.members(node).size();
    std::optional<Rank> usual;
    for (std::size_t place = first; place < first + count; ++place) {
        const Rank member = call_.map.member_at(node, place);
        if (!suitable(member))
            continue;
        if (has_come(member) || !expects_skew() || count == 1)
            return member;
        usual = usual.value_or(member);
    }
    // Only the counterpart is sure to be heard from, and only if it has a block for this rank.
    const Rank counterpart = call_.map.member_at(node, first);
    return usual == counterpart && is_awaited(counterpart) ? std::nullopt : usual;
}

} // namespace mpisecure
