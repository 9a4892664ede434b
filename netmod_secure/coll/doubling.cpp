// An allgather of very small blocks on many nodes. Each node's first rank gathers its node's
// blocks, runs Bruck's algorithm with the other first ranks, and broadcasts the whole in its node.
#include "coll/algorithms.h"
#include "coll/schedule.h"
#include "coll/tree.h"

namespace mpisecure {
namespace {

void plan_doubling_allgather(Call& call, Schedule& schedule) {
    const Node nodes = call.map.nodes();
    auto members_after = [&](Node steps) { return call.map.members((call.node + steps) % nodes); };
    // All blocks lie in one buffer, node by node, from this node on.
    std::vector<std::size_t> starts = {0};
    for (Node step = 0; step < nodes; ++step) {
        starts.push_back(starts.back());
        for (const Rank member : members_after(step))
            starts.back() += call.block_from(member).size;
    }
    const Bytes all = schedule.allocate(starts.back());
    auto of_nodes = [&](Node first, Node count) {
        return all.subspan(starts[first], starts[first + count] - starts[first]);
    };

    const Rank head = call.neighbours()[0];
    const TreeLinks tree(call.map, call.rank, {head, 0, 0, kSmallFanOutWithin});
    if (tree.parent) {
        schedule.send(head, call.block_from(call.rank));
        schedule.receive(*tree.parent, all);
    } else {
        Writer gathered(all);
        schedule.copy(call.block_from(head), gathered.reserve(call.block_from(head).size));
        for (const Rank member : call.neighbours().subspan(1))
            schedule.receive(member, gathered.reserve(call.block_from(member).size));
        for (Node held = 1; held < nodes; held *= 2) {
            const Node count = std::min(held, nodes - held);
            schedule.send(members_after(nodes - held)[0], of_nodes(0, count));
            schedule.receive(members_after(held)[0], of_nodes(held, count));
        }
    }
    for (const Rank child : tree.children)
        schedule.send(child, all);

    schedule.await_sends();
    Writer blocks(all);
    for (Node step = 0; step < nodes; ++step)
        for (const Rank member : members_after(step))
            schedule.copy(blocks.reserve(call.block_from(member).size), call.block_from(member));
}

} // namespace

std::unique_ptr<Collective> begin_doubling_allgather(const CallContext& context) {
    return std::make_unique<ScheduledCollective>(context, plan_doubling_allgather);
}

} // namespace mpisecure
