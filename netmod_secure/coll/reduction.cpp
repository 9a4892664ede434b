#include "coll/algorithms.h"
#include "coll/schedule.h"
#include "coll/tree.h"

#include <list>

namespace mpisecure {
namespace {

// The same elements of both buffers.
struct Operands {
    Operands(const mpisecure_arguments& arguments, std::size_t first, std::size_t count)
        : own(arguments.outgoing, static_cast<std::ptrdiff_t>(first), count),
          result(arguments.incoming, static_cast<std::ptrdiff_t>(first), count) {}

    Region own;    // the same as the result, with MPI_IN_PLACE
    Region result; // empty on a rank that gets none
};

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
    const Region total = sum.address == operands.own.address ? operands.result : sum;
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

// Recursive doubling among the nodes' first ranks. Those beyond a power of two lean on a partner.
// Both of a pair put the lower one's value first, so that all get the same bits.
Region reduce_across_nodes(const Call& call, Schedule& schedule, const Region& own) {
    const Node nodes = call.map.nodes();
    const Node doubling = std::bit_floor(nodes);
    auto head_of = [&](Node node) { return call.map.member_at(node, 0); };
    Region sum = schedule.allocate(own.size);
    if (call.node >= doubling) {
        schedule.send(head_of(call.node - doubling), own);
        schedule.receive(head_of(call.node - doubling), sum);
        schedule.await_sends();
        return sum;
    }
    Region other = schedule.allocate(own.size);
    schedule.copy(own, sum);
    const bool leant_on = call.node + doubling < nodes;
    if (leant_on) {
        schedule.receive(head_of(call.node + doubling), other);
        schedule.combine(other, sum);
    }
    for (Node distance = 1; distance < doubling; distance *= 2) {
        schedule.send(head_of(call.node ^ distance), sum);
        schedule.receive(head_of(call.node ^ distance), other);
        schedule.await_sends();
        if ((call.node & distance) == 0)
            std::swap(sum, other);
        schedule.combine(other, sum);
    }
    if (leant_on)
        schedule.send(head_of(call.node + doubling), sum);
    return sum;
}

void plan_small_allreduce(Call& call, Schedule& schedule) {
    const Operands operands(call.arguments, 0, call.arguments.outgoing.count);
    const TreeLinks tree(call.map, call.rank, {call.neighbours()[0], 0, 0, kSmallFanOutWithin});
    const Region sum = reduce_children(schedule, tree.children, operands);
    hand_down(schedule, tree.children,
              tree.parent ? await_total(schedule, *tree.parent, sum, operands)
                          : reduce_across_nodes(call, schedule, sum),
              operands.result);
}

// Each segment goes up a tree of its own and, in an allreduce, down again. Several are under way
// at once, so the cipher, the link and the arithmetic overlap. The trees take turns, so that every
// rank and every node's link has the same load.
class PipelinedReduction final : public Collective {
  public:
    explicit PipelinedReduction(const CallContext& context) : Collective(context) {
        const std::size_t bytes =
            std::clamp(call_.arguments.block / kUsualSegments, kSmallestSegment, kLargestSegment);
        const mpisecure_buffer& own = call_.arguments.outgoing;
        per_segment_ = std::max<std::size_t>(1, bytes / own.type.size);
        segments_ = (own.count + per_segment_ - 1) / per_segment_;
    }

  private:
    static constexpr std::size_t kUsualSegments = 16;
    static constexpr std::size_t kSmallestSegment = 32 * kKiB;
    static constexpr std::size_t kLargestSegment = kMiB; // enough for helper threads

    // Every rank begins segments in order, so the oldest can always finish.
    [[nodiscard]] std::size_t window() const {
        return 4 + 2 * static_cast<std::size_t>(std::bit_width(call_.map.ranks()));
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

    // The inner nodes of one binary tree are leaves in the one that starts half way round.
    [[nodiscard]] TreeShape shape_of(std::size_t segment) const {
        const Node nodes = call_.map.nodes();
        if (call_.arguments.collective == MPISECURE_REDUCE)
            return {call_.arguments.root, segment, pipeline_fan_out(nodes, segments_), 2};
        const std::size_t place = nodes == 1 ? segment : segment / 2;
        return {call_.map.member_at(segment % 2 == 0 ? 0 : nodes / 2, place), place, 2, 2};
    }

    void plan(Schedule& schedule, std::size_t segment) const {
        const std::size_t first = segment * per_segment_;
        const Operands operands(call_.arguments, first,
                                std::min(per_segment_, call_.arguments.outgoing.count - first));
        const TreeLinks tree(call_.map, call_.rank, shape_of(segment));
        const Region sum = reduce_children(schedule, tree.children, operands);
        if (call_.arguments.collective == MPISECURE_ALLREDUCE)
            hand_down(schedule, tree.children,
                      tree.parent ? await_total(schedule, *tree.parent, sum, operands) : sum,
                      operands.result);
        else if (tree.parent)
            schedule.send(*tree.parent, sum);
        else
            hand_down(schedule, {}, sum, operands.result);
    }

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
