#include "coll/algorithms.h"
#include "coll/schedule.h"
#include "coll/tree.h"

#include <list>

namespace mpisecure {
namespace {

// The same elements of both buffers.
struct Operands {
    Region own;    // the same as the result, with MPI_IN_PLACE
    Region result; // empty on a rank that gets none
};

Operands operands_of(const mpisecure_arguments& arguments, std::size_t first, std::size_t count) {
    return {{arguments.outgoing, static_cast<std::ptrdiff_t>(first), count},
            {arguments.incoming, static_cast<std::ptrdiff_t>(first), count}};
}

// If so, it may not be written to, unless it is the result too.
bool is_own(const Region& sum, const Operands& operands) {
    return sum.address == operands.own.address;
}

// Combines the children's values with this rank's own, and gives where the sum is.
Region reduce_children(Schedule& schedule, const std::vector<Rank>& children,
                       const Operands& operands) {
    const auto& [own, result] = operands;
    if (children.empty())
        return own;
    const bool into_result = result.size != 0 && result.is_contiguous();
    const Region sum = into_result ? result : schedule.allocate(own.size);
    // Those of this node come first, since they are nearer.
    auto child = children.rbegin();
    if (!own.is_contiguous()) {
        schedule.copy(own, sum);
    } else if (own.address != sum.address) {
        schedule.receive(*child++, sum);
        schedule.combine(own, sum);
    }
    if (child == children.rend())
        return sum;
    for (const Region operand = schedule.allocate(own.size); child != children.rend(); ++child) {
        schedule.receive(*child, operand);
        schedule.combine(operand, sum);
    }
    return sum;
}

// Hands the sum to the parent, and gives where the total is.
Region await_total(Schedule& schedule, Rank parent, const Region& sum, const Operands& operands) {
    schedule.send(parent, sum);
    schedule.await_sends();
    const Region total = is_own(sum, operands) ? operands.result : sum;
    schedule.receive(parent, total);
    return total;
}

void hand_down(Schedule& schedule, const std::vector<Rank>& children, const Region& total,
               const Region& result) {
    for (const Rank child : children)
        schedule.send(child, total);
    if (total.address != result.address)
        schedule.copy(total, result);
}

// Recursive doubling among the nodes' first ranks or, on one node, among all. Those beyond a power
// of two lean on a partner. Both of a pair put the lower one's value first, so that all get the
// same bits.
Region double_across_nodes(const Call& call, Schedule& schedule, const Region& own) {
    const bool by_node = call.map.nodes() > 1;
    const Node nodes = by_node ? call.map.nodes() : call.map.ranks();
    const Node here = by_node ? call.node : call.rank;
    const Node doubling = std::bit_floor(nodes);
    auto head_of = [&](Node node) { return by_node ? call.map.member_at(node, 0) : node; };
    Region sum = schedule.allocate(own.size);
    if (here >= doubling) {
        schedule.send(head_of(here - doubling), own);
        schedule.receive(head_of(here - doubling), sum);
        schedule.await_sends();
        return sum;
    }
    Region other = schedule.allocate(own.size);
    schedule.copy(own, sum);
    const bool leant_on = here + doubling < nodes;
    if (leant_on) {
        schedule.receive(head_of(here + doubling), other);
        schedule.combine(other, sum);
    }
    for (Node distance = 1; distance < doubling; distance *= 2) {
        schedule.send(head_of(here ^ distance), sum);
        schedule.receive(head_of(here ^ distance), other);
        schedule.await_sends();
        if ((here & distance) == 0)
            std::swap(sum, other);
        schedule.combine(other, sum);
    }
    if (leant_on)
        schedule.send(head_of(here + doubling), sum);
    return sum;
}

void plan_small_allreduce(Call& call, Schedule& schedule) {
    const Operands operands = operands_of(call.arguments, 0, call.arguments.outgoing.count);
    if (call.map.nodes() == 1)
        return hand_down(schedule, {}, double_across_nodes(call, schedule, operands.own),
                         operands.result);
    const TreeLinks tree(call.map, call.rank, {call.neighbours()[0], 0, 0, kSmallFanOutWithin});
    const Region sum = reduce_children(schedule, tree.children, operands);
    hand_down(schedule, tree.children,
              tree.parent ? await_total(schedule, *tree.parent, sum, operands)
                          : double_across_nodes(call, schedule, sum),
              operands.result);
}

// Recursive halving and then doubling, among each node's rank at that place. Nodes beyond a power
// of two lean on a partner. Gives where the total is.
Region halve_across_nodes(const Call& call, Schedule& schedule, std::size_t place, Region sum,
                          const Operands& operands) {
    const Node nodes = call.map.nodes();
    const Node halving = std::bit_floor(nodes);
    auto owner_on = [&](Node node) { return call.map.member_at(node, place); };
    if (nodes == 1)
        return sum;
    if (call.node >= halving)
        return await_total(schedule, owner_on(call.node - halving), sum, operands);
    const bool leant_on = call.node + halving < nodes;
    if (leant_on)
        sum = reduce_children(schedule, {owner_on(call.node + halving)},
                              {sum, is_own(sum, operands) ? operands.result : sum});

    Region total = is_own(sum, operands) ? operands.result : sum;
    if (!total.is_contiguous())
        total = schedule.allocate(total.size);
    if (!sum.is_contiguous())
        schedule.copy(std::exchange(sum, total), total);
    const std::size_t element = call.arguments.outgoing.type.size;
    const Bytes operand = schedule.allocate((total.size / element + 1) / 2 * element);
    struct Halves {
        Rank partner;
        Bytes kept;
        Bytes given;
    };
    std::vector<Halves> levels;
    Bytes values = sum.bytes();
    Bytes room = total.bytes();
    for (Node distance = 1; distance < halving; distance *= 2) {
        const std::size_t middle = room.size() / element / 2 * element;
        auto half = [&](Bytes whole, bool kept) {
            return ((call.node & distance) == 0) == kept ? whole.first(middle)
                                                         : whole.subspan(middle);
        };
        const Halves& level = levels.emplace_back(
            Halves{owner_on(call.node ^ distance), half(room, true), half(room, false)});
        const bool in_place = values.data() == room.data();
        schedule.send(level.partner, half(values, false));
        schedule.receive(level.partner, in_place ? operand.first(level.kept.size()) : level.kept);
        schedule.combine(in_place ? operand.first(level.kept.size()) : half(values, true),
                         level.kept);
        values = room = level.kept;
    }
    schedule.await_sends();
    for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
        schedule.send(level->partner, level->kept);
        schedule.receive(level->partner, level->given);
    }
    if (leant_on)
        schedule.send(owner_on(call.node + halving), total);
    return total;
}

// The data is cut into segments, and a node's ranks take turns to own one. An owner combines its
// neighbours' values, and then works with the segment's owners on the other nodes. Several turns
// are under way at once, so the cipher, the link and the arithmetic overlap.
class PipelinedReduction final : public Collective {
  public:
    explicit PipelinedReduction(const CallContext& context) : Collective(context) {
        const std::size_t size = call_.arguments.block;
        const mpisecure_buffer& own = call_.arguments.outgoing;
        owners_ = std::clamp<std::size_t>(size / kSmallestSegment, 1, call_.map.largest_node());
        const std::size_t share = size / owners_;
        const std::size_t usual = call_.map.ranks() == 2 ? kSegmentOfAPair : kUsualSegment;
        turns_ = std::max(std::clamp<std::size_t>(share / usual, 1, kUsualTurns),
                          share / kLargestSegment);
        per_segment_ = (own.count + owners_ * turns_ - 1) / (owners_ * turns_);
        segments_ = (own.count + per_segment_ - 1) / per_segment_;
    }

  private:
    static constexpr std::size_t kSmallestSegment = kKiB;
    static constexpr std::size_t kUsualSegment = 128 * kKiB;
    static constexpr std::size_t kSegmentOfAPair = 512 * kKiB; // which has few steps to overlap
    static constexpr std::size_t kLargestSegment = kMiB;       // enough for helper threads
    static constexpr std::size_t kUsualTurns = 8;

    // Every rank begins segments in order, so the oldest can always finish.
    [[nodiscard]] std::size_t window() const {
        return owners_ * (2 + static_cast<std::size_t>(std::bit_width(call_.map.nodes())));
    }

    bool advance() override {
        for (; begun_ < segments_ && running_.size() < window(); ++begun_)
            plan(running_.emplace_back(call_, begun_), begun_);
        running_.remove_if([](Schedule& segment) { return segment.advance(); });
        const bool has_room = begun_ < segments_ && running_.size() < window();
        call_.wake_at = has_room ? Time::min() : Time::max();
        return begun_ == segments_ && running_.empty();
    }

    [[nodiscard]] std::vector<Rank> suspects() const override {
        std::vector<Rank> ranks;
        for (const Schedule& segment : running_)
            segment.add_partners(ranks);
        return ranks;
    }

    void plan(Schedule& schedule, std::size_t segment) const {
        const std::size_t first = segment * per_segment_;
        const Operands operands = operands_of(
            call_.arguments, first, std::min(per_segment_, call_.arguments.outgoing.count - first));
        if (call_.arguments.collective == MPISECURE_REDUCE)
            return plan_reduce(schedule, segment, operands);
        const TreeLinks tree(
            call_.map, call_.rank,
            {call_.map.member_at(call_.node, segment), 0, 0, call_.neighbours().size()});
        const Region sum = reduce_children(schedule, tree.children, operands);
        hand_down(schedule, tree.children,
                  tree.parent ? await_total(schedule, *tree.parent, sum, operands)
                              : halve_across_nodes(call_, schedule, segment, sum, operands),
                  operands.result);
    }

    // The owners form a tree. A root with several neighbours only receives the totals.
    void plan_reduce(Schedule& schedule, std::size_t segment, const Operands& operands) const {
        const Rank root = call_.arguments.root;
        const Node home = call_.map.node_of(root);
        const Rank top =
            call_.map.members(home).size() <= 2 ? root : call_.map.member_at(home, segment);
        const TreeLinks tree(
            call_.map, call_.rank,
            {top, segment, pipeline_fan_out(call_.map.nodes(), turns_), call_.neighbours().size()});
        const Region sum = reduce_children(schedule, tree.children, operands);
        if (call_.rank != root)
            schedule.send(tree.parent.value_or(root), sum);
        else
            hand_down(schedule, {}, top == root ? sum : await_total(schedule, top, sum, operands),
                      operands.result);
    }

    std::size_t owners_; // on the largest node
    std::size_t turns_;
    std::size_t per_segment_; // elements
    std::size_t segments_;
    std::size_t begun_ = 0;
    std::list<Schedule> running_;
};

} // namespace

std::unique_ptr<Collective> begin_small_allreduce(const CallContext& context) {
    return std::make_unique<ScheduledCollective>(context, plan_small_allreduce);
}

std::unique_ptr<Collective> begin_pipelined_reduction(const CallContext& context) {
    return std::make_unique<PipelinedReduction>(context);
}

} // namespace mpisecure
