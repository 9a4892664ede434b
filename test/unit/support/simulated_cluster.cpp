#include "simulated_cluster.h"

#include "base/limits.h"
#include "coll/bundles.h"
#include "coll/choice.h"

#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <queue>
#include <random>

namespace mpisecure {
namespace {

// As in the engine.
constexpr std::size_t kUsualRecord = 64 * kKiB;
constexpr std::size_t kRecordFraming = 100; // with a packet's headers
constexpr int kRecordsInAPoll = 32;
constexpr double kMatchCost = 50;
constexpr double kEndOfTime = 1e300;

struct TimedMessage : Message {
    Rank to = 0;
    bool rendezvous = false;
    bool forwarded = false;
    bool shared = false;
    std::size_t unarrived = 0; // bytes
    std::vector<Byte> table;   // of a bundle: the only bytes that an algorithm reads
    Completion sent{};
    Completion received{};
};

struct TimedEvent {
    enum Kind : std::uint8_t { turn, leaves_node, enters_node };
    enum Part : std::uint8_t { eager, rts, cts, data };

    bool operator<(const TimedEvent& other) const {
        return std::pair(time, order) > std::pair(other.time, other.order);
    }

    double time;
    std::uint64_t order;
    Kind kind;
    Part part;
    Rank from;
    Rank to;
    std::uint32_t size;
    TimedMessage* message;
};

class TimedCluster;

class TimedRank final : public Messaging {
  public:
    TimedRank(TimedCluster& cluster, Rank rank, const std::shared_ptr<const RankMap>& map)
        : view(1, rank, map, false), cluster_(cluster) {}
    virtual ~TimedRank() = default;

    void send_to(std::uint32_t rank, const Envelope& envelope, const Payload& payload,
                 SendMode mode, Completion completion) override;
    void send_claim(std::uint32_t /*rank*/, const frame::SizeClaim& /*claim*/) override {
        fail("the simulation has no size claims");
    }
    void catch_up() override;
    Message* take(const MatchKey& pattern) override;
    void receive(Message& matched, const Payload& payload, Completion completion) override;
    std::unique_ptr<ForwardedBlock> make_block(std::size_t size, bool for_this_host) override;
    [[nodiscard]] std::size_t tag_size() const override { return kTagSize; }
    std::size_t cipher_threads(std::size_t /*bytes*/) override { return 1; }
    void seal(std::span<const BlockToSeal> batch, Secret& /*chain*/) override { cipher(batch); }
    void open(std::span<const BlockToOpen> batch) override { cipher(batch); }
    Time now() override { return Time(std::chrono::nanoseconds(std::llround(clock))); }

    CommView view;
    double clock = 0;
    double next_turn = kEndOfTime;
    bool entered = false;
    std::priority_queue<TimedEvent> inbox;
    std::unique_ptr<Collective> running;

  private:
    template <class Batch>
    void cipher(Batch batch);
    void post(TimedEvent::Part part, Rank to, std::size_t size, TimedMessage& message);
    void handle(const TimedEvent& record);
    [[nodiscard]] double cost_of(const TimedEvent& record, double between_nodes) const;

    TimedCluster& cluster_;
    // Steps are asked for by their keys, and the other kinds in order.
    std::multimap<std::int32_t, TimedMessage*> steps_;
    std::array<std::deque<TimedMessage*>, static_cast<std::size_t>(MessageKind::chunk) + 1> others_;
};

class TimedCluster final : public Datatypes {
  public:
    TimedCluster(const Machine& its_machine, const SimulatedCall& call);
    virtual ~TimedCluster() = default;

    SimulatedResult run(Begin& algorithm);
    void add(TimedEvent event) {
        event.order = ++order_;
        events_.push(event);
    }
    void deliver(TimedEvent record);
    [[nodiscard]] bool is_local(Rank one, Rank other) const {
        return map_->node_of(one) == map_->node_of(other);
    }

    const Machine& machine;
    BlockPool unused{kCacheLine};
    Rank last = 0;
    SimulatedResult result;

  private:
    void* make_layout(const Region& /*region*/) override { fail("all is contiguous"); }
    std::size_t pack(void* /*layout*/, std::size_t /*offset*/, Bytes /*output*/) override {
        return 0;
    }
    std::size_t unpack(void* /*layout*/, std::size_t /*offset*/, ConstBytes /*input*/) override {
        return 0;
    }
    void release(void* /*layout*/) override {}
    void copy(ConstBytes from, Byte* /*to*/) override {
        current_->clock += machine.copy_per_byte * static_cast<double>(from.size());
    }
    void combine(int /*operation*/, const mpisecure_type& /*type*/, ConstBytes in,
                 Bytes /*in_out*/) override {
        current_->clock += machine.combine_per_byte * static_cast<double>(in.size());
    }

    void wake(TimedRank& rank, double time);
    bool take_turn(TimedRank& rank, Begin& algorithm);

    const SimulatedCall& call_;
    std::shared_ptr<const RankMap> map_;
    std::vector<mpisecure_arguments> arguments_;
    std::deque<TimedRank> ranks_;
    TimedRank* current_ = nullptr;
    std::priority_queue<TimedEvent> events_;
    std::uint64_t order_ = 0;
    // When each node's link is next free.
    std::vector<double> outward_;
    std::vector<double> inward_;
};

// A shared block, of which only the fact matters.
struct NoSharedBytes final : SharedBlock {
    [[nodiscard]] Bytes bytes() const override { return {}; }
};

void TimedRank::send_to(std::uint32_t rank, const Envelope& envelope, const Payload& payload,
                        SendMode mode, Completion completion) {
    auto* message = new TimedMessage; // until it has been received
    message->envelope = envelope;
    message->size = message->unarrived = payload.size;
    message->sender = view.rank;
    message->to = rank;
    message->forwarded = payload.block != nullptr;
    message->shared =
        message->forwarded && payload.block->is_shared() && cluster_.is_local(view.rank, rank);
    message->rendezvous = mode == SendMode::synchronous || payload.size > kMaxEagerSize;
    if (Call::kind_of(envelope) == MessageKind::bundle) {
        const ConstBytes bundle = bytes_at(payload.address, payload.size);
        message->table.assign(bundle.data(), bundle.data() + Bundles::table_size(bundle));
    }
    if (!cluster_.is_local(view.rank, rank)) {
        cluster_.result.network_bytes += payload.size - message->table.size();
        cluster_.result.sent_by_last += view.rank == cluster_.last ? 1 : 0;
        cluster_.result.received_by_last += rank == cluster_.last ? 1 : 0;
    }
    if (message->rendezvous) {
        message->sent = completion;
        return post(TimedEvent::rts, rank, 0, *message);
    }
    post(TimedEvent::eager, rank, payload.size, *message);
    report(completion, {});
}

// On either core. An eager message is copied once at each end, and a forwarded block in place of
// the cipher.
double TimedRank::cost_of(const TimedEvent& record, double between_nodes) const {
    const Machine& machine = cluster_.machine;
    const bool local = cluster_.is_local(record.from, record.to);
    const bool forwarded = record.part == TimedEvent::data && record.message->forwarded;
    double per_byte = local ? 0 : machine.kernel_per_byte;
    per_byte += forwarded ? 0 : machine.cipher_per_byte;
    per_byte += forwarded || record.part == TimedEvent::eager ? machine.copy_per_byte : 0;
    return (local ? machine.local_cost : between_nodes) + machine.cipher_per_record +
           (forwarded ? machine.block_key_cost : 0) + per_byte * record.size;
}

void TimedRank::post(TimedEvent::Part part, Rank to, std::size_t size, TimedMessage& message) {
    TimedEvent record{0,         0,  TimedEvent::leaves_node,          part,
                      view.rank, to, static_cast<std::uint32_t>(size), &message};
    record.time = clock += cost_of(record, cluster_.machine.send_cost);
    if (!cluster_.is_local(view.rank, to))
        return cluster_.add(record);
    record.time += cluster_.machine.local_latency;
    cluster_.deliver(record);
}

void TimedRank::catch_up() {
    for (int count = 0; count < kRecordsInAPoll && !inbox.empty() && inbox.top().time <= clock;) {
        const TimedEvent record = inbox.top();
        inbox.pop();
        count += cluster_.is_local(record.from, record.to) ? 1 : 0;
        clock += cost_of(record, cluster_.machine.receive_cost);
        handle(record);
    }
}

void TimedRank::handle(const TimedEvent& record) {
    TimedMessage& message = *record.message;
    if (record.part == TimedEvent::cts) {
        std::size_t left = message.shared ? 0 : message.size;
        const Completion sent = message.sent;
        message.unarrived = left;
        do {
            const std::size_t size = std::min(left, kUsualRecord);
            post(TimedEvent::data, message.to, size, message);
            left -= size;
        } while (left != 0);
        report(sent, {});
    } else if (record.part == TimedEvent::data) {
        if ((message.unarrived -= record.size) == 0)
            report(std::unique_ptr<TimedMessage>(&message)->received, {});
    } else if (const MessageKind kind = Call::kind_of(message.envelope);
               kind == MessageKind::step) {
        steps_.emplace(message.envelope.source, &message);
    } else {
        others_.at(static_cast<std::size_t>(kind)).push_back(&message);
    }
}

Message* TimedRank::take(const MatchKey& pattern) {
    TimedMessage* message = nullptr;
    if (pattern.source != kAny) {
        if (const auto step = steps_.lower_bound(pattern.source);
            step != steps_.end() && step->first == pattern.source)
            message = steps_.extract(step).mapped();
    } else if (auto& queue =
                   others_.at(static_cast<std::size_t>(Call::kind_of({0, 0, pattern.tag, 0})));
               !queue.empty()) {
        message = queue.front();
        queue.pop_front();
    }
    clock += message != nullptr ? kMatchCost : 0;
    return message;
}

void TimedRank::receive(Message& matched, const Payload& payload, Completion completion) {
    auto& message = static_cast<TimedMessage&>(matched);
    copy_bytes(message.table, static_cast<Byte*>(payload.address));
    if (message.rendezvous) {
        message.received = completion;
        return post(TimedEvent::cts, message.sender, 0, message);
    }
    clock += cluster_.machine.copy_per_byte * static_cast<double>(message.size);
    delete &message;
    report(completion, {});
}

std::unique_ptr<ForwardedBlock> TimedRank::make_block(std::size_t size, bool for_this_host) {
    return std::make_unique<ForwardedBlock>(cluster_.unused, size + kTagSize,
                                            for_this_host ? std::make_unique<NoSharedBytes>()
                                                          : nullptr);
}

template <class Batch>
void TimedRank::cipher(Batch batch) {
    for (const auto& job : batch)
        clock += cluster_.machine.block_key_cost +
                 cluster_.machine.cipher_per_byte * static_cast<double>(job.plaintext.size());
}

// The addresses are never used, and only have to differ.
mpisecure_arguments arguments_of(const SimulatedCall& call, Rank rank) {
    constexpr mpisecure_type kByte = {1, 1, 1, true, 0};
    mpisecure_arguments arguments{};
    arguments.collective = call.collective;
    arguments.block = call.block;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    const mpisecure_buffer outgoing{reinterpret_cast<void*>(1ULL << 44), kByte, call.block, {}, {}};
    const mpisecure_buffer incoming{reinterpret_cast<void*>(1ULL << 45), kByte, call.block, {}, {}};
    // NOLINTEND(performance-no-int-to-ptr)
    if (rank == 0 || call.collective != MPISECURE_SCATTER)
        arguments.outgoing = outgoing;
    if (rank == 0 || (call.collective != MPISECURE_GATHER && call.collective != MPISECURE_REDUCE))
        arguments.incoming = incoming;
    return arguments;
}

TimedCluster::TimedCluster(const Machine& its_machine, const SimulatedCall& call)
    : machine(its_machine), call_(call) {
    std::vector<std::uint32_t> ranks(call.ranks);
    std::vector<std::uint32_t> nodes;
    std::iota(ranks.begin(), ranks.end(), 0);
    for (const Rank rank : ranks) {
        nodes.push_back(rank / call.ranks_per_node);
        arguments_.push_back(arguments_of(call, rank));
    }
    map_ = std::make_shared<RankMap>(ranks, nodes);
    outward_.resize(map_->nodes());
    inward_.resize(map_->nodes());
    for (const Rank rank : ranks) {
        TimedRank& added = ranks_.emplace_back(*this, rank, map_);
        added.view.calls_apart = call.arrivals.empty() ? 0 : CommView::kCallsApart;
        wake(added, call.arrivals.empty() ? 0 : call.arrivals.at(rank));
        last = added.next_turn > ranks_[last].next_turn ? rank : last;
    }
}

void TimedCluster::wake(TimedRank& rank, double time) {
    time = std::max(time, rank.clock);
    if (time >= rank.next_turn)
        return;
    rank.next_turn = time;
    add({time, 0, TimedEvent::turn, {}, 0, rank.view.rank, 0, nullptr});
}

void TimedCluster::deliver(TimedEvent record) {
    TimedRank& rank = ranks_[record.to];
    record.order = ++order_;
    rank.inbox.push(record);
    if (rank.entered)
        wake(rank, record.time);
}

// One round of progress and one step, as in a blocking call. True if it has finished.
bool TimedCluster::take_turn(TimedRank& rank, Begin& algorithm) {
    const double start = rank.clock = std::exchange(rank.next_turn, kEndOfTime);
    current_ = &rank;
    const bool first = !std::exchange(rank.entered, true);
    if (first)
        rank.running =
            algorithm({rank, *this, rank.view, arguments_[rank.view.rank], call_.thresholds, 0});
    else
        rank.catch_up();
    if (rank.running->step()) {
        rank.running.reset();
        return true;
    }
    const Time wake_at = rank.running->call().wake_at;
    if (rank.clock != start || wake_at == Time::min())
        wake(rank, rank.clock);
    else if (wake_at != Time::max())
        wake(rank, static_cast<double>(wake_at.time_since_epoch().count()) + 1);
    if (!rank.inbox.empty())
        wake(rank, rank.inbox.top().time);
    return false;
}

SimulatedResult TimedCluster::run(Begin& algorithm) {
    const double last_arrival = ranks_[last].next_turn;
    std::size_t finished = 0;
    while (!events_.empty()) {
        TimedEvent event = events_.top();
        events_.pop();
        const double on_link =
            machine.link_per_byte * static_cast<double>(event.size + kRecordFraming);
        if (event.kind == TimedEvent::leaves_node) {
            double& free_at = outward_[map_->node_of(event.from)];
            event.time = std::max(event.time, free_at);
            free_at = event.time + on_link;
            event.time += machine.latency;
            event.kind = TimedEvent::enters_node;
            add(event);
        } else if (event.kind == TimedEvent::enters_node) {
            double& free_at = inward_[map_->node_of(event.to)];
            event.time = free_at = std::max(event.time, free_at) + on_link;
            deliver(event);
        } else if (TimedRank& rank = ranks_[event.to]; event.time == rank.next_turn) {
            if (rank.entered && !rank.running)
                fail("rank ", event.to, " got a message after it had finished");
            if (take_turn(rank, algorithm)) {
                ++finished;
                result.after_last_arrival =
                    std::max(result.after_last_arrival, rank.clock - last_arrival);
            }
        }
    }
    if (finished != ranks_.size())
        fail("only ", finished, " ranks finished");
    return result;
}

} // namespace

SimulatedResult simulate(const Machine& machine, const SimulatedCall& call, Begin& algorithm) {
    return TimedCluster(machine, call).run(algorithm);
}

Begin* chosen_for(const SimulatedCall& call) {
    const Node nodes = (call.ranks + call.ranks_per_node - 1) / call.ranks_per_node;
    return choose_algorithm(Algorithm::automatic, arguments_of(call, 0), {call.ranks, nodes, false},
                            call.thresholds);
}

std::vector<double> one_late(Rank ranks, double delay, unsigned seed) {
    std::vector<double> arrivals(ranks);
    arrivals[std::mt19937(seed)() % ranks] = delay;
    return arrivals;
}

std::vector<double> at_random(Rank ranks, double spread, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<double> arrivals(ranks);
    for (double& arrival : arrivals)
        arrival = spread * static_cast<double>(random()) / std::mt19937::max();
    return arrivals;
}

} // namespace mpisecure
