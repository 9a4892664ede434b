#include "coll/relay.h"

#include <utility>

namespace mpisecure {
namespace {

// Hops begin in an order in which each waits only for earlier ones, and for its neighbour
// to begin the next. So any limits from two up are free of deadlock.
constexpr std::size_t kMostHops = 64;
constexpr std::size_t kMostOpening = 4;

} // namespace

Relay::Relay(Messaging& messaging, CommView& comm, const Call& call)
    : Collective(messaging, comm, call), groups_(comm.node_groups),
      own_group_(groups_.of(comm.rank)),
      hops_per_chunk_(
          call.shape.collective == MPISECURE_BCAST ? 1 : groups_.largest() * groups_.count()),
      total_((call.shape.block + chunk_size_ - 1) / chunk_size_ * hops_per_chunk_) {}

bool Relay::advance() {
    while (admitted_ < total_ && hops_.size() < kMostHops && opening_ < kMostOpening)
        admit_next();
    bool cipher_used = false;
    for (auto hop = hops_.begin(); hop != hops_.end();) {
        move(*hop, cipher_used);
        if (hop->state != Hop::State::shared || hop->pending != 0) {
            ++hop;
            continue;
        }
        opening_ -= hop->opener == comm_.rank ? 1U : 0U;
        hop = hops_.erase(hop);
    }
    return admitted_ == total_ && hops_.empty();
}

std::vector<Rank> Relay::partners() const {
    const auto group = groups_.members(own_group_);
    std::vector<Rank> ranks(group.begin(), group.end());
    for (const Hop& hop : hops_) {
        ranks.push_back(hop.from);
        ranks.insert(ranks.end(), hop.onward.begin(), hop.onward.end());
    }
    return ranks;
}

void Relay::admit_next() {
    const std::size_t chunk = admitted_ / hops_per_chunk_;
    const std::size_t within = admitted_++ % hops_per_chunk_;
    Hop& hop = hops_.emplace_back();
    if (call_.shape.collective == MPISECURE_BCAST) {
        route_down_tree(hop, chunk);
    } else if (!route_round_ring(hop, chunk, within / groups_.count(), within % groups_.count())) {
        hops_.pop_back();
        return;
    }
    hop.offset = chunk * chunk_size_;
    hop.serial = chunk * comm_.size() + hop.origin;
    const Bytes rest = block_from(hop.origin).subspan(hop.offset);
    hop.place = rest.first(std::min(rest.size(), chunk_size_));
    opening_ += hop.opener == comm_.rank ? 1U : 0U;
}

// Node groups are numbered from the root's.
void Relay::route_down_tree(Hop& hop, std::size_t chunk) const {
    const std::size_t count = groups_.count();
    const std::size_t first = groups_.of(call_.root);
    auto opener_in = [&](std::size_t number) {
        const auto members = groups_.members((first + number) % count);
        return number == 0 ? call_.root : members[chunk % members.size()];
    };
    const std::size_t own = (own_group_ + count - first) % count;
    hop.origin = call_.root;
    hop.opener = opener_in(own);
    hop.from = own == 0 ? call_.root : opener_in((own - 1) / 2);
    for (const std::size_t child : {2 * own + 1, 2 * own + 2})
        if (child < count)
            hop.onward.push_back(opener_in(child));
}

// The chunk is of the member at `place` in the node group `step` to the left, if that has one.
bool Relay::route_round_ring(Hop& hop, std::size_t chunk, std::size_t place,
                             std::size_t step) const {
    const std::size_t count = groups_.count();
    const std::size_t first = (own_group_ + count - step) % count;
    if (place >= groups_.members(first).size())
        return false;
    hop.origin = groups_.members(first)[place];
    auto opener_at = [&](std::size_t steps) {
        const auto members = groups_.members((first + steps) % count);
        return steps == 0 ? hop.origin : members[(place + steps + chunk) % members.size()];
    };
    hop.opener = opener_at(step);
    hop.from = step == 0 ? hop.origin : opener_at(step - 1);
    if (step + 1 < count)
        hop.onward.push_back(opener_at(step + 1));
    return true;
}

void Relay::move(Hop& hop, bool& cipher_used) {
    using State = Hop::State;
    auto pass_on = [&] {
        for (const Rank next : hop.onward)
            send(next, {Kind::forwarded, hop.serial}, *hop.forwarded, hop.pending);
    };
    if (hop.state == State::shared)
        return;
    if (hop.opener != comm_.rank) {
        if (Message* message = matched_probe(hop.opener, {Kind::plain, hop.serial})) {
            receive(*message, hop.place, hop.pending);
            hop.state = State::shared;
        }
    } else if (hop.origin == comm_.rank) {
        if (!hop.onward.empty()) {
            if (std::exchange(cipher_used, true))
                return;
            hop.forwarded = messaging_.make_block(
                hop.place.size(), std::ranges::any_of(hop.onward, [this](Rank next) {
                    return is_on_this_node(next);
                }));
            seal(*hop.forwarded, hop.offset, hop.place);
            pass_on();
        }
        share(hop);
    } else if (hop.state == State::awaited) {
        if (Message* message = matched_probe(hop.from, {Kind::forwarded, hop.serial})) {
            hop.forwarded = messaging_.make_block(hop.place.size(), false);
            receive(*message, *hop.forwarded, hop.pending);
            hop.state = State::receiving;
        }
    } else if (hop.state == State::receiving) {
        if (hop.pending == 0) {
            pass_on();
            hop.state = State::passed_on;
        }
    } else if (!std::exchange(cipher_used, true)) {
        open(*hop.forwarded, hop.from, hop.origin, hop.offset, hop.place);
        share(hop);
    }
}

void Relay::share(Hop& hop) {
    for (const Rank member : groups_.members(own_group_))
        if (member != comm_.rank)
            send(member, {Kind::plain, hop.serial}, hop.place, hop.pending);
    hop.state = Hop::State::shared;
}

} // namespace mpisecure
