#include "coll/algorithms.h"
#include "coll/arrivals.h"
#include "coll/bundles.h"
#include "coll/relay.h"

namespace mpisecure {
namespace {

// Each block goes to one gateway on each other node, which gives it to its neighbours. It gets
// there straight from its origin, or else round a ring of the nodes. Small blocks travel in
// bundles, and long ones through the relay.
class Allgather final : public Collective {
  public:
    enum class Way : bool { direct, ring };

    Allgather(const CallContext& context, Way way)
        : Collective(context), way_(way), own_(call_.block_from(call_.rank)),
          relay_(call_, kMostChunks,
                 [this](Rank origin, Marks marks) { return route(origin, marks); }) {}

  private:
    // The shared memory has slots for this many of its own, and as many of others.
    static constexpr std::size_t kMostChunks = 32;

    bool advance() override;
    [[nodiscard]] std::vector<Rank> suspects() const override;
    void start();
    void send_own(Rank gateway, Marks marks);
    bool take_bundles();
    void hold(BundledBlock block);
    void share_held();
    Relay::Route route(Rank origin, Marks marks);
    void note_block(Rank origin, Marks marks);
    [[nodiscard]] std::optional<Rank> next_in_ring(Rank origin) const;
    [[nodiscard]] std::vector<Relay::Hop> hops_to_neighbours(Marks marks) const;
    [[nodiscard]] bool own_is_small() const {
        return own_.size < call_.thresholds.least_sealed_once;
    }

    Way way_;
    Region own_;
    Arrivals arrivals_{call_};
    Bundles bundles_{call_};
    Relay relay_;
    bool started_ = false;
    std::vector<bool> unserved_; // nodes that have no gateway yet
    std::size_t unserved_count_ = 0;
    std::vector<BundledBlock> held_; // for the neighbours
    std::size_t held_size_ = 0;
};

bool Allgather::advance() {
    arrivals_.collect_notices();
    // A late rank must know who has come before it sends, but it opens long blocks afterwards.
    bool worked = take_bundles();
    if (!std::exchange(started_, true) && own_.size != 0)
        start();
    worked = relay_.advance() || worked;
    for (const Rank rank : arrivals_.take_news()) {
        const Node node = call_.map.node_of(rank);
        if (unserved_count_ == 0 || !unserved_[node])
            continue;
        send_own(arrivals_.gateway_on(node, [](Rank /*any*/) { return true; }).value(),
                 kNotifiedMark);
        unserved_[node] = false;
        --unserved_count_;
        worked = true;
    }
    if (arrivals_.has_stalled(worked) || !arrivals_.serves_any_awaited())
        share_held();
    return arrivals_.finished() && unserved_count_ == 0 && held_.empty() && relay_.is_idle() &&
           bundles_.all_sent();
}

void Allgather::start() {
    const Node nodes = call_.map.nodes();
    if (own_is_small())
        hold({call_.rank, call_.rank, 0, own_});
    else
        relay_.originate(own_, hops_to_neighbours(0),
                         way_ == Way::ring ? std::min<Node>(nodes - 1, 1) : nodes - 1);
    if (way_ == Way::ring) {
        if (const auto next = next_in_ring(call_.rank))
            send_own(*next, 0);
        return;
    }
    unserved_.resize(nodes);
    for (Node step = 1; step < nodes; ++step) {
        const Node node = (call_.node + step) % nodes;
        if (const auto gateway = arrivals_.gateway_on(node, [](Rank /*any*/) { return true; })) {
            send_own(*gateway, 0);
            continue;
        }
        unserved_[node] = true;
        ++unserved_count_;
        for (const Rank member : call_.map.members(node))
            if (arrivals_.serves(member))
                arrivals_.notify(member);
    }
}

void Allgather::send_own(Rank gateway, Marks marks) {
    marks |= kPassOnMark;
    if (own_is_small())
        bundles_.send(gateway, std::array{BundledBlock{call_.rank, call_.rank, marks, own_}});
    else
        relay_.add_hop({gateway, marks});
}

bool Allgather::take_bundles() {
    bool any = false;
    for (std::vector<BundledBlock> blocks; !(blocks = bundles_.receive()).empty(); any = true) {
        for (BundledBlock& block : blocks) {
            const Region place = call_.block_from(block.origin);
            if (block.data.size != place.size)
                call_.disagree(block.origin);
            note_block(block.origin, block.marks);
            call_.types.copy_region(block.data, place);
            if ((block.marks & kPassOnMark) == 0)
                continue;
            if (const auto next = next_in_ring(block.origin))
                bundles_.send(*next, {&block, 1});
            block.marks &= kNotifiedMark;
            hold(std::move(block));
        }
    }
    return any;
}

// Blocks wait for more, so that the neighbours get few messages.
void Allgather::hold(BundledBlock block) {
    if (call_.neighbours().size() == 1)
        return;
    if (held_size_ + Bundles::cost_of(block) >= Bundles::kLargest)
        share_held();
    held_size_ += Bundles::cost_of(block);
    held_.push_back(std::move(block));
}

void Allgather::share_held() {
    bundles_.send(call_.neighbours(), held_);
    held_.clear();
    held_size_ = 0;
}

Relay::Route Allgather::route(Rank origin, Marks marks) {
    note_block(origin, marks);
    Relay::Route route{call_.block_from(origin)};
    if ((marks & kPassOnMark) != 0) {
        route.onward = hops_to_neighbours(marks & kNotifiedMark);
        if (const auto next = next_in_ring(origin))
            route.onward.insert(route.onward.begin(), {*next, kPassOnMark});
    }
    return route;
}

// The mark stands for a notice to each rank of this node whose usual gateway the origin is.
void Allgather::note_block(Rank origin, Marks marks) {
    arrivals_.note_block(origin, (marks & kNotifiedMark) != 0 &&
                                     call_.map.counterpart(call_.rank, call_.map.node_of(origin)) ==
                                         origin);
}

std::optional<Rank> Allgather::next_in_ring(Rank origin) const {
    const Node next = (call_.node + 1) % call_.map.nodes();
    if (way_ != Way::ring || next == call_.map.node_of(origin))
        return std::nullopt;
    return call_.map.counterpart(origin, next);
}

std::vector<Relay::Hop> Allgather::hops_to_neighbours(Marks marks) const {
    std::vector<Relay::Hop> hops;
    for (std::size_t step = 1; step < call_.neighbours().size(); ++step)
        hops.push_back(
            {call_.map.member_at(call_.node, call_.map.place_of(call_.rank) + step), marks});
    return hops;
}

// Every rank waits for every other, so wherever two in a row differ, one finds that out.
std::vector<Rank> Allgather::suspects() const {
    const Rank count = call_.map.ranks();
    return {(call_.rank + 1) % count, (call_.rank + count - 1) % count};
}

} // namespace

std::unique_ptr<Collective> begin_direct_allgather(const CallContext& context) {
    return std::make_unique<Allgather>(context, Allgather::Way::direct);
}

std::unique_ptr<Collective> begin_ring_allgather(const CallContext& context) {
    return std::make_unique<Allgather>(context, Allgather::Way::ring);
}

} // namespace mpisecure
