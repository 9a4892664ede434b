// The reductions that give each rank a result of its own. The operation commutes.
#include "coll/algorithms.h"
#include "coll/schedule.h"

namespace mpisecure {
namespace {

// In each round a rank sends its sum to a rank twice as far ahead, so the sum that it receives is
// of the ranks just before those that it has. Data goes only one way, so early ranks wait for
// nobody.
void plan_scan(Call& call, Schedule& schedule) {
    const bool inclusive = call.arguments.collective == MPISECURE_SCAN;
    const Region own = block_of(call.arguments.outgoing, 0);
    const Region result = block_of(call.arguments.incoming, 0);
    const std::uint64_t ranks = call.map.ranks();
    const bool into_result = result.is_contiguous() && (inclusive || !call.arguments.in_place);
    const Region prefix = into_result || call.rank == 0 ? result : schedule.allocate(own.size);
    Region sum = own; // with this rank's own value
    Region other;
    for (std::uint64_t distance = 1; distance < ranks; distance *= 2) {
        if (call.rank + distance < ranks)
            schedule.send(static_cast<Rank>(call.rank + distance), sum);
        if (call.rank < distance)
            continue;
        const auto from = static_cast<Rank>(call.rank - distance);
        if (distance == 1 && prefix.address != own.address && (!inclusive || own.is_contiguous())) {
            schedule.receive(from, prefix);
            if (inclusive)
                schedule.combine(own, prefix);
        } else {
            other = other.size != 0 ? other : schedule.allocate(own.size);
            schedule.receive(from, other);
            schedule.await_sends();
            if (distance == 1 && prefix.address != own.address)
                schedule.copy(own, prefix);
            schedule.combine(other, prefix);
        }
        if (inclusive) {
            sum = prefix;
        } else if (call.rank + 2 * distance < ranks) {
            sum = distance == 1 ? schedule.allocate(own.size) : sum;
            schedule.copy(own, sum);
            schedule.combine(prefix, sum);
        }
    }
    if (call.rank != 0 && !into_result) {
        schedule.await_sends(); // in place, the result overwrites the rank's own value
        schedule.copy(prefix, result);
    } else if (call.rank == 0 && inclusive && !call.arguments.in_place) {
        const Region packed = own.is_contiguous() ? own : schedule.allocate(own.size);
        if (!own.is_contiguous())
            schedule.copy(own, packed);
        schedule.copy(packed, result);
    }
}

// Each rank sends each block straight to the rank that sums it.
void plan_reduce_scatter(Call& call, Schedule& schedule) {
    const mpisecure_buffer& outgoing = call.arguments.outgoing;
    const Rank ranks = call.map.ranks();
    std::vector<Region> blocks;
    for (std::ptrdiff_t first = 0; blocks.size() < ranks;) {
        const auto count = call.arguments.varying ? outgoing.counts[blocks.size()]
                                                  : static_cast<std::ptrdiff_t>(outgoing.count);
        blocks.emplace_back(outgoing, std::exchange(first, first + count),
                            static_cast<std::size_t>(count));
    }
    const Region sum = schedule.allocate(blocks[call.rank].size);
    const Region other = schedule.allocate(sum.size);
    schedule.copy(blocks[call.rank], sum);
    for (Rank step = 1; step < ranks; ++step) {
        schedule.send((call.rank + step) % ranks, blocks[(call.rank + step) % ranks]);
        schedule.receive((call.rank + ranks - step) % ranks, other);
        schedule.combine(other, sum);
    }
    schedule.await_sends(); // in place, the result overwrites the first blocks
    schedule.copy(sum, block_of(call.arguments.incoming, 0));
}

} // namespace

std::unique_ptr<Collective> begin_scan(const CallContext& context) {
    return std::make_unique<ScheduledCollective>(context, plan_scan);
}

std::unique_ptr<Collective> begin_reduce_scatter(const CallContext& context) {
    return std::make_unique<ScheduledCollective>(context, plan_reduce_scatter);
}

} // namespace mpisecure
