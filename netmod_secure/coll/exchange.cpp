#include "coll/algorithms.h"
#include "coll/arrivals.h"
#include "coll/bundles.h"
#include "coll/relay.h"

namespace mpisecure {
namespace {

// All-to-all, gather and scatter, where each block has one receiver. Its origin chooses how it
// goes, and the receiver takes it in whichever way and order it comes:
//
// - by itself;
// - in a bundle with the origin's other small blocks for that node, through a gateway;
// - in a gather, in a bundle with its neighbours' blocks;
// - through the relay, if it is long and was sealed while its receiver was late.
//
// A gateway's own block is the last in what it gets, so it cannot leave the call too early.
class Exchange final : public Collective {
  public:
    explicit Exchange(const CallContext& context);

  private:
    static constexpr std::size_t kMostChunksAhead = 64;
    // A receive is posted only for a block that has been announced, so this limit cannot deadlock.
    static constexpr Pending kMostReceives = 8;
    static constexpr std::size_t kLargeNode = 16; // ranks
    static constexpr std::size_t kOwnPiece = 128 * kKiB;

    struct Destination {
        bool held : 1 = false; // its block waits until it, or its node, has entered the call
        bool bundled : 1 = false;
        bool notified : 1 = false;
    };
    // Blocks that this rank passes on to one other.
    struct Backlog {
        std::vector<BundledBlock> blocks;
        std::size_t size = 0;
    };

    bool advance() override;
    [[nodiscard]] std::vector<Rank> suspects() const override;

    void start();
    void start_gather();
    void start_node(Node node);
    void send_or_hold(Rank to);
    void send_alone(Rank to);
    bool try_bundle(Node node);
    void hold(Rank to, bool notify);
    void release(Rank to);
    bool follow_news();
    bool seal_ahead();
    [[nodiscard]] Marks marks_for(Rank to) const {
        return destinations_[to].notified ? kNotifiedMark : 0;
    }

    bool take_blocks();
    bool take_bundles();
    Region place_for(Rank origin, Marks marks, std::size_t size);
    void pass_on(BundledBlock block);
    void flush(Backlog& backlog);
    bool copy_own();

    Arrivals arrivals_{call_};
    Bundles bundles_{call_};
    Relay relay_;
    bool started_ = false;
    bool stalled_ = false;

    std::vector<Destination> destinations_;
    std::size_t held_ = 0;
    Rank next_to_seal_ = 0; // in steps from this rank
    Pending sending_ = 0;

    std::list<Message*> offered_;
    Pending receiving_ = 0;

    std::vector<Backlog> backlogs_; // by the receiver's place
    std::size_t backlogged_ = 0;
    std::size_t neighbours_due_ = 0; // at a gather's gateway

    std::optional<Packer> own_source_;
    std::optional<Unpacker> own_place_;
};

Exchange::Exchange(const CallContext& context)
    : Collective(context),
      relay_(call_, kMostChunksAhead,
             [this](Rank origin, Marks marks) {
                 arrivals_.note_block(origin, (marks & kNotifiedMark) != 0);
                 return Relay::Route{call_.block_from(origin), {}, call_.arguments.varying};
             }),
      destinations_(call_.map.ranks()) {
    const Region from = call_.block_for(call_.rank);
    const Region to = call_.block_from(call_.rank);
    if (call_.arguments.in_place || from.size == 0)
        return;
    call_.truncated = from.size > to.size;
    own_source_.emplace(call_.types, from);
    own_place_.emplace(call_.types, to);
}

bool Exchange::advance() {
    arrivals_.collect_notices();
    const bool first = !std::exchange(started_, true);
    if (first && call_.arguments.collective == MPISECURE_GATHER)
        start_gather();
    bool worked = take_blocks();
    worked = take_bundles() || worked;
    if (first && call_.arguments.collective != MPISECURE_GATHER)
        start();
    worked = relay_.advance() || worked;
    worked = follow_news() || worked;
    const bool expects_more = neighbours_due_ != 0 || arrivals_.serves_any_awaited();
    const bool stalled = arrivals_.has_stalled(worked);
    if (backlogged_ != 0 && (stalled || !expects_more))
        for (Backlog& backlog : backlogs_)
            flush(backlog);
    stalled_ = stalled_ || stalled;
    if (!copy_own() && stalled_ && !worked && receiving_ == 0)
        seal_ahead();
    return arrivals_.finished() && held_ == 0 && backlogged_ == 0 && neighbours_due_ == 0 &&
           !own_source_ && offered_.empty() && receiving_ == 0 && sending_ == 0 &&
           relay_.is_idle() && bundles_.all_sent();
}

std::vector<Rank> Exchange::suspects() const {
    std::vector<Rank> ranks = arrivals_.nearest_awaited();
    ranks.push_back(call_.arguments.root);
    if (neighbours_due_ != 0)
        ranks.insert(ranks.end(), call_.neighbours().begin(), call_.neighbours().end());
    return ranks;
}

// Other nodes come first, since their blocks take longer to arrive.
void Exchange::start() {
    for (Node step = 1; step <= call_.map.nodes(); ++step)
        start_node((call_.node + step) % call_.map.nodes());
}

void Exchange::start_node(Node node) {
    // A scatter's root has all the work to itself, and only gains by sharing it.
    const bool generous =
        arrivals_.expects_skew() || call_.arguments.collective == MPISECURE_SCATTER;
    const auto members = call_.map.members(node);
    // The fewer ranks a node has, the fewer messages a gateway saves.
    const std::size_t most = generous ? call_.thresholds.most_bundled_apart
                                      : call_.thresholds.most_bundled_together *
                                            std::min(members.size(), kLargeNode) / kLargeNode;
    auto is_small = [&](Rank to) {
        const std::size_t size = call_.block_for(to).size;
        return to != call_.rank && size != 0 && size <= most;
    };
    // Blocks for ranks on this node wait only if they can join blocks from other nodes.
    const bool bundles =
        node == call_.node
            ? backlogged_ != 0 || (call_.arguments.collective == MPISECURE_ALLTOALL &&
                                   arrivals_.serves_any_awaited())
            : std::ranges::count_if(members, is_small) > 1;
    for (std::size_t step = 1; step <= members.size(); ++step) {
        const Rank to = call_.map.member_at(node, call_.map.place_of(call_.rank) + step);
        if (!bundles || !is_small(to))
            send_or_hold(to);
        else if (node == call_.node)
            pass_on({call_.rank, to, 0, call_.block_for(to)});
        else
            destinations_[to].bundled = true;
    }
    if (node != call_.node && bundles && !try_bundle(node))
        for (const Rank to : members)
            if (destinations_[to].bundled)
                hold(to, arrivals_.serves(to));
}

// A gatherv's gateway does not know its neighbours' sizes, so each tells it if it has nothing.
void Exchange::start_gather() {
    const Rank root = call_.arguments.root;
    const Region block = call_.block_for(root);
    const bool small = block.size <= call_.thresholds.most_bundled_apart;
    if (call_.node == call_.map.node_of(root) || call_.neighbours().size() == 1 ||
        (!small && !call_.arguments.varying))
        return send_or_hold(root);
    if (!small)
        send_alone(root);
    const BundledBlock entry{call_.rank, root, 0, small ? block : Region()};
    const Rank gateway = call_.map.counterpart(root, call_.node);
    if (gateway != call_.rank)
        return bundles_.send(gateway, {&entry, 1});
    neighbours_due_ = call_.neighbours().size() - 1;
    pass_on(entry);
}

// A rank that has a block for this one is sure to be heard from.
void Exchange::send_or_hold(Rank to) {
    const std::size_t size = call_.block_for(to).size;
    if (to == call_.rank || size == 0)
        return;
    const bool sealed = !call_.comm.unsealed_within_nodes || call_.map.node_of(to) != call_.node;
    if (size >= call_.thresholds.least_sealed_ahead && sealed && arrivals_.expects_skew() &&
        arrivals_.is_awaited(to) && !arrivals_.has_come(to))
        hold(to, true);
    else
        send_alone(to);
}

void Exchange::send_alone(Rank to) {
    call_.send(to, {MessageKind::block, call_.rank, marks_for(to)}, call_.block_for(to), sending_);
}

// False if no rank of that node is known to have entered the call.
bool Exchange::try_bundle(Node node) {
    const auto gateway =
        arrivals_.gateway_on(node, [this](Rank to) { return destinations_[to].bundled; });
    if (!gateway)
        return false;
    const std::size_t count = call_.map.members(node).size();
    std::vector<BundledBlock> blocks;
    blocks.reserve(count);
    for (std::size_t step = 1; step <= count; ++step) {
        const Rank to = call_.map.member_at(node, call_.map.place_of(*gateway) + step);
        if (!destinations_[to].bundled)
            continue;
        blocks.push_back({call_.rank, to, marks_for(to), call_.block_for(to)});
        release(to);
    }
    bundles_.send(*gateway, blocks);
    return true;
}

void Exchange::hold(Rank to, bool notify) {
    destinations_[to].held = true;
    destinations_[to].notified = notify;
    ++held_;
    if (notify)
        arrivals_.notify(to);
}

void Exchange::release(Rank to) {
    held_ -= destinations_[to].held ? 1U : 0U;
    destinations_[to].held = destinations_[to].bundled = false;
}

bool Exchange::follow_news() {
    bool any = false;
    for (const Rank rank : arrivals_.take_news()) {
        if (!destinations_[rank].held)
            continue;
        any = true;
        if (destinations_[rank].bundled) {
            try_bundle(call_.map.node_of(rank));
        } else {
            release(rank);
            send_alone(rank);
        }
    }
    return any;
}

// Sealing ahead costs copies, so it is done only for a very late rank, with nothing else to do.
bool Exchange::seal_ahead() {
    for (; held_ != 0 && relay_.has_room() && next_to_seal_ < call_.map.ranks(); ++next_to_seal_) {
        const Rank to = (call_.rank + next_to_seal_) % call_.map.ranks();
        if (!destinations_[to].held || destinations_[to].bundled)
            continue;
        release(to);
        relay_.originate(call_.block_for(to), {{to, marks_for(to)}});
        return relay_.advance();
    }
    return false;
}

bool Exchange::take_blocks() {
    bool any = false;
    while (Message* message = call_.take(MessageKind::block)) {
        any = true;
        place_for(call_.rank_in(*message), message->envelope.marks, message->size);
        offered_.push_back(message);
    }
    for (; !offered_.empty() && receiving_ < kMostReceives; offered_.pop_front()) {
        any = true;
        Message& message = *offered_.front();
        call_.receive(message, call_.block_from(call_.rank_in(message)), receiving_);
    }
    return any;
}

bool Exchange::take_bundles() {
    bool any = false;
    for (std::vector<BundledBlock> blocks; !(blocks = bundles_.receive()).empty(); any = true) {
        for (BundledBlock& block : blocks) {
            if (block.destination == call_.rank) {
                const Region place = place_for(block.origin, block.marks, block.data.size);
                block.data.size = std::min(block.data.size, place.size);
                call_.types.copy_region(block.data, place);
                continue;
            }
            if (call_.arguments.collective != MPISECURE_GATHER)
                expect(call_.map.node_of(block.destination) == call_.node,
                       "a block is for another node");
            else if (neighbours_due_-- == 0 || block.destination != call_.arguments.root)
                call_.disagree(block.origin);
            pass_on(std::move(block));
        }
    }
    return any;
}

// As in MPICH, a block may be shorter than its place, and one that is longer is an error that the
// call returns. An all-to-all is strict.
Region Exchange::place_for(Rank origin, Marks marks, std::size_t size) {
    arrivals_.note_block(origin, (marks & kNotifiedMark) != 0);
    const Region place = call_.block_from(origin);
    if (size != place.size && call_.arguments.collective == MPISECURE_ALLTOALL &&
        !call_.arguments.varying)
        call_.disagree(origin);
    call_.truncated = call_.truncated || size > place.size;
    return place;
}

// Blocks wait for more, so that their receiver gets few messages.
void Exchange::pass_on(BundledBlock block) {
    if (block.data.size == 0)
        return;
    const bool to_root = call_.arguments.collective == MPISECURE_GATHER;
    backlogs_.resize(to_root ? 1 : call_.neighbours().size());
    Backlog& backlog = backlogs_[to_root ? 0 : call_.map.place_of(block.destination)];
    if (backlog.size + Bundles::cost_of(block) >= Bundles::kLargest)
        flush(backlog);
    backlog.size += Bundles::cost_of(block);
    backlog.blocks.push_back(std::move(block));
    ++backlogged_;
}

void Exchange::flush(Backlog& backlog) {
    if (backlog.blocks.empty())
        return;
    const BundledBlock& first = backlog.blocks.front();
    bundles_.send(first.destination, backlog.blocks);
    backlogged_ -= backlog.blocks.size();
    backlog.blocks.clear();
    backlog.size = 0;
}

// A piece at each step, while the other blocks are under way.
bool Exchange::copy_own() {
    if (!own_source_ || !own_place_)
        return false;
    const std::size_t left = std::min(own_source_->remaining(), own_place_->remaining());
    const std::size_t size = std::min(left, kOwnPiece);
    if (size != 0) {
        call_.types.copy(own_source_->next(size), own_place_->room_for(size).data());
        own_place_->commit();
    }
    if (size == left) {
        own_source_.reset();
        own_place_.reset();
    }
    return true;
}

} // namespace

std::unique_ptr<Collective> begin_exchange(const CallContext& context) {
    return std::make_unique<Exchange>(context);
}

} // namespace mpisecure
