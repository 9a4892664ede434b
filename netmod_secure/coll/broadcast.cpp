#include "coll/algorithms.h"
#include "coll/relay.h"
#include "coll/schedule.h"
#include "coll/tree.h"

namespace mpisecure {
namespace {

template <auto kReceive>
void plan_small_broadcast(Call& call, Schedule& schedule) {
    const Rank root = call.arguments.root;
    const TreeLinks tree(call.map, call.rank,
                         {root, call.map.place_of(root), kSmallFanOutAcross, kSmallFanOutWithin});
    if (tree.parent)
        (schedule.*kReceive)(*tree.parent, call.block_from(root));
    for (const Rank child : tree.children)
        schedule.send(child, call.block_from(root));
}

// The chunks go down a tree of nodes. Each node's head gives them to all of its neighbours.
class RelayedBroadcast final : public Collective {
  public:
    explicit RelayedBroadcast(const CallContext& context)
        : Collective(context), tree_(call_.map, call_.rank, shape()),
          relay_(call_, kMostChunks, [this](Rank origin, Marks /*marks*/) {
              if (origin != root() || std::exchange(begun_, true))
                  call_.disagree(origin);
              return Relay::Route{call_.block_from(origin), hops()};
          }) {
        if (call_.rank == root()) {
            relay_.originate(call_.block_from(root()), hops(), 0, kLeastChunks);
            begun_ = true;
        }
    }

  private:
    static constexpr std::size_t kLeastChunks = 16;
    static constexpr std::size_t kMostChunks = 16;

    bool advance() override {
        relay_.advance();
        return begun_ && relay_.is_idle();
    }

    [[nodiscard]] std::vector<Rank> suspects() const override {
        return begun_ || !tree_.parent ? tree_.children : std::vector{*tree_.parent};
    }

    [[nodiscard]] Rank root() const { return call_.arguments.root; }

    [[nodiscard]] TreeShape shape() const {
        const std::size_t size = call_.arguments.block;
        return {root(), call_.map.place_of(root()),
                pipeline_fan_out(call_.map.nodes(), size / Relay::chunk_size(size, kLeastChunks)),
                call_.neighbours().size()};
    }

    [[nodiscard]] std::vector<Relay::Hop> hops() const {
        std::vector<Relay::Hop> all;
        all.reserve(tree_.children.size());
        for (const Rank child : tree_.children)
            all.push_back({child});
        return all;
    }

    TreeLinks tree_;
    bool begun_ = false;
    Relay relay_;
};

} // namespace

std::unique_ptr<Collective> begin_small_broadcast(const CallContext& context) {
    return std::make_unique<ScheduledCollective>(context, plan_small_broadcast<&Schedule::receive>);
}

std::unique_ptr<Collective> begin_lenient_broadcast(const CallContext& context) {
    return std::make_unique<ScheduledCollective>(context,
                                                 plan_small_broadcast<&Schedule::receive_any_size>);
}

std::unique_ptr<Collective> begin_relayed_broadcast(const CallContext& context) {
    return std::make_unique<RelayedBroadcast>(context);
}

} // namespace mpisecure
