#include "coll/relay.h"

namespace mpisecure {
namespace {

// Hops begin in an order in which each waits only for earlier ones, and for its neighbour
// to begin the next. So any limits from two up are free of deadlock.
constexpr std::size_t kMostHops = 64;
constexpr std::size_t kMostOpening = 4;

} // namespace

Relay::Relay(Engine& engine, Team& team, const Call& call)
    : Collective(engine, team, call), circles_(team.circles), own_circle_(circles_.of(team.rank)),
      hops_per_chunk_(
          call.shape.collective == MPISECURE_BCAST ? 1 : circles_.largest() * circles_.count()),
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
        opening_ -= hop->opener == team_.rank ? 1U : 0U;
        hop = hops_.erase(hop);
    }
    return admitted_ == total_ && hops_.empty();
}

void Relay::admit_next() {
    const std::size_t chunk = admitted_ / hops_per_chunk_;
    const std::size_t within = admitted_++ % hops_per_chunk_;
    Hop& hop = hops_.emplace_back();
    if (call_.shape.collective == MPISECURE_BCAST) {
        route_down_tree(hop, chunk);
    } else if (!route_round_ring(hop, chunk, within / circles_.count(),
                                 within % circles_.count())) {
        hops_.pop_back();
        return;
    }
    hop.offset = chunk * chunk_size_;
    hop.serial = chunk * team_.size() + hop.origin;
    const Bytes rest = block_from(hop.origin).subspan(hop.offset);
    hop.place = rest.first(std::min(rest.size(), chunk_size_));
    opening_ += hop.opener == team_.rank ? 1U : 0U;
}

// Circles are numbered from the root's.
void Relay::route_down_tree(Hop& hop, std::size_t chunk) const {
    const std::size_t count = circles_.count();
    const std::size_t first = circles_.of(call_.root);
    auto opener_in = [&](std::size_t number) {
        const auto members = circles_.members((first + number) % count);
        return number == 0 ? call_.root : members[chunk % members.size()];
    };
    const std::size_t own = (own_circle_ + count - first) % count;
    hop.origin = call_.root;
    hop.opener = opener_in(own);
    hop.from = own == 0 ? call_.root : opener_in((own - 1) / 2);
    for (const std::size_t child : {2 * own + 1, 2 * own + 2})
        if (child < count)
            hop.onward.push_back(opener_in(child));
}

// The chunk is of the member at `place` in the circle `step` to the left, if that has one.
bool Relay::route_round_ring(Hop& hop, std::size_t chunk, std::size_t place,
                             std::size_t step) const {
    const std::size_t count = circles_.count();
    const std::size_t first = (own_circle_ + count - step) % count;
    if (place >= circles_.members(first).size())
        return false;
    hop.origin = circles_.members(first)[place];
    auto opener_at = [&](std::size_t steps) {
        const auto members = circles_.members((first + steps) % count);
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
            send(next, {Kind::cargo, hop.serial}, *hop.cargo, hop.pending);
    };
    if (hop.state == State::shared)
        return;
    if (hop.opener != team_.rank) {
        if (Arrival* arrival = claim(hop.opener, {Kind::plain, hop.serial})) {
            receive(*arrival, hop.place, hop.pending);
            hop.state = State::shared;
        }
    } else if (hop.origin == team_.rank) {
        if (!hop.onward.empty()) {
            if (std::exchange(cipher_used, true))
                return;
            seal(hop.cargo.emplace(engine_.cargo_pool(), hop.place.size()), hop.offset, hop.place);
            pass_on();
        }
        share(hop);
    } else if (hop.state == State::awaited) {
        if (Arrival* arrival = claim(hop.from, {Kind::cargo, hop.serial})) {
            receive(*arrival, hop.cargo.emplace(engine_.cargo_pool(), hop.place.size()),
                    hop.pending);
            hop.state = State::receiving;
        }
    } else if (hop.state == State::receiving) {
        if (hop.pending == 0) {
            pass_on();
            hop.state = State::passed_on;
        }
    } else if (!std::exchange(cipher_used, true)) {
        open(*hop.cargo, hop.from, hop.origin, hop.offset, hop.place);
        share(hop);
    }
}

void Relay::share(Hop& hop) {
    for (const Rank member : circles_.members(own_circle_))
        if (member != team_.rank)
            send(member, {Kind::plain, hop.serial}, hop.place, hop.pending);
    hop.state = Hop::State::shared;
}

} // namespace mpisecure
