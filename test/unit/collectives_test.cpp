// The netmod's own collectives, between real engines.
#include "coll/choice.h"
#include "coll/exchange.h"
#include "simulated_job.h"

#include <numeric>
#include <set>

namespace mpisecure {
namespace {

struct Way {
    mpisecure_collective collective;
    Algorithm algorithm;
};

constexpr std::array<Way, 6> kWays = {{{MPISECURE_BCAST, Algorithm::relay},
                                       {MPISECURE_ALLGATHER, Algorithm::relay},
                                       {MPISECURE_ALLGATHER, Algorithm::arrival},
                                       {MPISECURE_ALLGATHER, Algorithm::grouped},
                                       {MPISECURE_ALLTOALL, Algorithm::arrival},
                                       {MPISECURE_ALLTOALL, Algorithm::grouped}}};
constexpr Way kBcast = kWays[0];
constexpr Way kArrivalAllgather = kWays[2];
constexpr Way kArrivalAlltoall = kWays[4];
constexpr Way kGroupedAlltoall = kWays[5];

// A communicator of a whole job.
struct Communicator {
    Communicator(Job& members, const std::vector<std::uint32_t>& nodes, bool unsealed = false,
                 std::uint16_t context = 7)
        : job(members), calls(nodes.size()) {
        std::vector<std::uint32_t> ranks(nodes.size());
        std::iota(ranks.begin(), ranks.end(), 0);
        for (const Rank rank : ranks) {
            views.emplace_back(context, rank, ranks, nodes, unsealed);
            histories.push_back(job[rank].size_check.history_of(context, ranks));
        }
    }

    Job& job;
    std::deque<CommView> views;
    std::vector<CallHistory*> histories;
    std::vector<std::uint64_t> calls;
};

// One call on every rank, each of which enters when it is told to.
class Round {
  public:
    Round(Communicator& communicator, Way way, std::size_t block, Rank root = 0)
        : communicator_(communicator), way_(way), block_(block), root_(root),
          size_(static_cast<Rank>(communicator.views.size())), parts_(size_) {}

    void enter(Rank rank) {
        Part& part = parts_[rank];
        const bool bcast = way_.collective == MPISECURE_BCAST;
        part.incoming.assign(bcast ? block_ : size_ * block_, 0xEE);
        if (!bcast || rank == root_)
            copy_bytes(block(rank, rank), &part.incoming[bcast ? 0 : rank * block_]);
        for (Rank to = 0; way_.collective == MPISECURE_ALLTOALL && to < size_; ++to)
            std::ranges::copy(block(rank, to), std::back_inserter(part.outgoing));
        const bool ours = way_.algorithm != Algorithm::generic;
        const Call call{{{way_.collective, block_, size_, false},
                         root_,
                         part.outgoing.data(),
                         part.incoming.data()},
                        communicator_.calls[rank]++,
                        communicator_.histories[rank]->count_call(block_, ours)};
        if (ours)
            part.op = begin_collective(way_.algorithm, communicator_.job[rank].engine,
                                       communicator_.views[rank], call);
    }

    // Only ranks that have entered make progress. True once all have finished.
    bool poll(int times = 1) {
        for (int time = 0; time < times; ++time) {
            for (Rank rank = 0; rank < size_; ++rank) {
                Part& part = parts_[rank];
                if (part.op && part.op->step())
                    part.op.reset();
                if (!part.incoming.empty())
                    communicator_.job[rank].engine.progress();
            }
        }
        return std::ranges::all_of(
            parts_, [](const Part& part) { return !part.op && !part.incoming.empty(); });
    }

    [[nodiscard]] bool has(Rank rank, Rank origin) const {
        const bool bcast = way_.collective == MPISECURE_BCAST;
        return std::ranges::equal(
            ConstBytes(parts_[rank].incoming).subspan(bcast ? 0 : origin * block_, block_),
            block(bcast ? root_ : origin, rank));
    }
    [[nodiscard]] const Buffer& incoming(Rank rank) const { return parts_[rank].incoming; }

    void finish() {
        for (Rank rank = 0; rank < size_; ++rank)
            if (parts_[rank].incoming.empty())
                enter(rank);
        for (int polls = 0; !poll(); ++polls)
            ASSERT_LT(polls, 100000) << "it never finishes";
        for (Rank pair = 0; pair < size_ * size_; ++pair)
            ASSERT_TRUE(has(pair / size_, pair % size_))
                << pair / size_ << " from " << pair % size_;
    }

  private:
    struct Part {
        Buffer outgoing;
        Buffer incoming;
        std::unique_ptr<Collective> op;
    };

    [[nodiscard]] Buffer block(Rank from, Rank to) const {
        return noise(block_, from * 100 + (way_.collective == MPISECURE_ALLTOALL ? to : 0));
    }

    Communicator& communicator_;
    Way way_;
    std::size_t block_;
    Rank root_;
    Rank size_;
    std::vector<Part> parts_;
};

class Collectives : public testing::Test {
  protected:
    ~Collectives() override { on_seal = nullptr; }

    static Counters counters(Job& job, Rank rank) { return job[rank].engine.counters(); }

    Network network{1};
    Settings settings = default_settings();
    const std::vector<std::uint32_t> two_nodes = {0, 0, 0, 0, 1, 1, 1, 1};
};

TEST_F(Collectives, EachIsRightForAnyCountPlacementSizeAndOrderOfArrival) {
    settings.rekey_records = 5;
    for (Rank size = 2; size <= 9; ++size) {
        settings.eager_limit = size % 4 == 0 ? std::optional<std::size_t>(0) : std::nullopt;
        settings.record_size = size == 5 ? kKiB : 0;
        settings.scope = size % 3 == 0 ? Scope::network : Scope::all;
        network.full_one_in = size % 2 * 4;
        network.ranks_per_node = 2; // not what the communicator takes for its nodes
        network.transports.clear();
        Job job(size, settings);
        std::vector<std::uint32_t> nodes(size);
        std::ranges::generate(nodes,
                              [&] { return static_cast<std::uint32_t>(network.random() % 3); });
        Communicator communicator(job, nodes, size % 3 != 1);
        for (const Way& way : kWays) {
            for (const std::size_t block :
                 {std::size_t{1}, std::size_t{3001}, size < 6 ? 300 * kKiB + 5 : 20 * kKiB}) {
                SCOPED_TRACE(
                    concat(size, " ranks, way ", &way - kWays.data(), ", ", block, " bytes"));
                Round round(communicator, way, block, static_cast<Rank>(network.random() % size));
                std::vector<Rank> order(size);
                std::iota(order.begin(), order.end(), 0);
                std::ranges::shuffle(order, network.random);
                for (const Rank rank : order) {
                    round.enter(rank);
                    round.poll(static_cast<int>(network.random() % 3 * 40));
                }
                ASSERT_NO_FATAL_FAILURE(round.finish());
            }
        }
        for (Rank rank = 0; rank < size; ++rank)
            EXPECT_EQ(counters(job, rank).unexpected.now, 0U);
        EXPECT_TRUE(job.shut_down());
    }
}

TEST_F(Collectives, ARingLongerThanItsWindowDoesNotDeadlock) {
    for (const bool unsealed : {false, true}) {
        network.transports.clear();
        Job job(80, settings);
        std::vector<std::uint32_t> nodes(80);
        std::ranges::generate(nodes, [rank = 0U]() mutable { return rank++ / 7; });
        Communicator communicator(job, nodes, unsealed);
        Round(communicator, kWays[1], 10).finish();
    }
}

TEST_F(Collectives, EachByteIsSealedOnceAtItsOrigin) {
    constexpr std::size_t kBlock = kMiB;
    for (const Way way : std::span(kWays).first(3)) {
        network.transports.clear();
        Job job(8, settings);
        Communicator communicator(job, two_nodes);
        Round(communicator, way, kBlock, 3).finish();
        for (Rank rank = 0; rank < 8; ++rank) {
            const std::size_t own = way.collective != MPISECURE_BCAST || rank == 3 ? kBlock : 0;
            EXPECT_GE(counters(job, rank).bytes_sealed, own);
            EXPECT_LE(counters(job, rank).bytes_sealed, own + kBlock / 50);
        }
    }
}

TEST_F(Collectives, WithNetworkScopeANodeOpensEachBlockOnceAndItsRanksShareThat) {
    constexpr std::size_t kBlock = 4 * kMiB / 5;
    settings.scope = Scope::network;
    network.ranks_per_node = 4;
    for (const Way way : std::span(kWays).first(2)) {
        network.transports.clear();
        Job job(8, settings);
        Communicator communicator(job, two_nodes, true);
        Round(communicator, way, kBlock).finish();
        const std::size_t share = way.collective == MPISECURE_BCAST ? kBlock / 4 : kBlock;
        for (Rank rank = 4; rank < 8; ++rank)
            EXPECT_NEAR(static_cast<double>(counters(job, rank).bytes_opened),
                        static_cast<double>(share), 5000);
    }
}

TEST_F(Collectives, EarlyRanksFinishWithEachOtherWhicheverRankIsLate) {
    Job job(8, settings);
    Communicator communicator(job, two_nodes);
    for (const Way way : std::span(kWays).subspan(2)) {
        for (Rank late = 0; late < 8; late += 3) {
            Round round(communicator, way, way.algorithm == Algorithm::grouped ? 500 : 40 * kKiB);
            for (Rank rank = 0; rank < 8; ++rank)
                if (rank != late)
                    round.enter(rank);
            EXPECT_FALSE(round.poll(500));
            for (Rank pair = 0; pair < 64; ++pair)
                ASSERT_TRUE(pair / 8 == late ||
                            round.has(pair / 8, pair % 8) == (pair % 8 != late));
            round.finish();
        }
    }
}

TEST_F(Collectives, WhatALateRankIsOwedIsSealedAheadWithinTheBudget) {
    Job job(2, settings);
    Communicator communicator(job, {0, 1});
    Round round(communicator, kArrivalAlltoall, 20 * kMiB);
    round.enter(0);
    round.poll(500);
    EXPECT_GT(counters(job, 0).bytes_sealed, 15 * kMiB);
    EXPECT_LE(counters(job, 0).bytes_sealed, 16 * kMiB);
    round.finish();
    EXPECT_LT(counters(job, 0).bytes_sealed, 21 * kMiB);
}

TEST_F(Collectives, GroupingSendsAQuarterOfTheRecordsBetweenNodesOfFour) {
    settings.scope = Scope::network; // so that the tap sees only those
    network.ranks_per_node = 4;
    network.longest_delay = 0;
    int records = 0;
    network.tap = [&](Buffer& /*record*/) { ++records; };
    Job job(8, settings);
    Communicator communicator(job, two_nodes, true);
    Round(communicator, kArrivalAlltoall, 500).finish();
    EXPECT_EQ(std::exchange(records, 0), 32);
    Round(communicator, kGroupedAlltoall, 500).finish();
    EXPECT_EQ(records, 8);
}

TEST_F(Collectives, RanksThatGiveDifferentSizesAreNamed) {
    for (const Way way : kWays) {
        network.transports.clear();
        Job job(2, settings);
        Communicator communicator(job, {0, 1});
        Round one(communicator, way, 100000);
        Round other(communicator, way, 99000);
        one.enter(0);
        other.enter(1);
        EXPECT_TRUE(fails_with({"different sizes"}, [&] {
            for (int polls = 0; polls < 1000; ++polls)
                one.poll(), other.poll();
        }));
    }
}

// The other rank takes MPICH's algorithm, or another of ours. It may come late, and go on to
// many more calls on another communicator that has the same context and members.
TEST_F(Collectives, SoAreThoseWhoseSizesLeadToDifferentAlgorithms) {
    for (std::size_t each = 0; each < 4 * kWays.size(); ++each) {
        const Way way = kWays.at(each / 4);
        const bool late = each % 2 != 0;
        const bool generic = each % 4 < 2 || way.algorithm == Algorithm::relay;
        network.transports.clear();
        Job job(2, settings);
        Communicator communicator(job, {0, 1});
        Round one(communicator, way, 100000, 1);
        Round other(communicator, {way.collective, generic ? Algorithm::generic : Algorithm::relay},
                    100000 - 251, 1);
        one.enter(0);
        auto wait = [&] {
            for (int polls = 0; polls < 500; ++polls, job[0].stay_away())
                one.poll(), other.poll(), job[1].engine.progress();
        };
        if (late)
            wait();
        EXPECT_TRUE(fails_with({"different sizes"}, [&] {
            other.enter(1);
            Communicator reused(job, {0, 1});
            for (std::size_t call = 0; generic && call < 100; ++call)
                Round(reused, {way.collective, Algorithm::generic}, call).enter(1);
            wait();
        })) << each;
    }
}

TEST_F(Collectives, ARankThatIsOnlyVeryLateIsNoError) {
    Job job(3, settings);
    Communicator communicator(job, {0, 1, 2});
    for (const Way way : kWays) {
        for (Rank late = 0; late < 3; ++late) {
            const std::uint64_t claims = counters(job, (late + 1) % 3).active_sends;
            Round round(communicator, way, 1000 + late, (late + 1) % 3);
            round.enter((late + 1) % 3);
            round.enter((late + 2) % 3);
            for (int polls = 0; polls < 500; ++polls, round.poll())
                for (Process& process : job.processes)
                    process.stay_away(), process.engine.progress();
            round.finish();
            const std::uint64_t sent = counters(job, (late + 1) % 3).active_sends - claims;
            EXPECT_TRUE(sent == 1 || sent == 2) << sent;
        }
    }
}

TEST_F(Collectives, NoKeyAndNonceRepeatWhenAContextIsReused) {
    std::set<std::pair<Buffer, Nonce>> used;
    on_seal = [&](const AeadInput& input) {
        EXPECT_TRUE(used.emplace(copy_of(input.key), input.nonce).second);
    };
    Job job(3, settings);
    for (int reuse = 0; reuse < 3; ++reuse) {
        Communicator communicator(job, {0, 1, 2});
        for (const Way way : std::span(kWays).first(3))
            Round(communicator, way, 300 * kKiB).finish();
    }
    EXPECT_GT(used.size(), 500U);
}

TEST_F(Collectives, NeitherPayloadNorItsKeyIsOnTheWire) {
    Buffer key;
    Buffer wire;
    on_seal = [&](const AeadInput& input) {
        key = input.text.size() == 999 ? copy_of(input.key) : key;
    };
    network.tap = [&](Buffer& record) { wire.insert(wire.end(), record.begin(), record.end()); };
    Job job(4, settings);
    Communicator communicator(job, {0, 1, 2, 3});
    Round round(communicator, kBcast, 999);
    round.finish();
    auto on_wire = [&](ConstBytes part) {
        return std::search(wire.begin(), wire.end(), part.begin(), part.end()) != wire.end();
    };
    EXPECT_TRUE(key.size() == kKeySize && on_wire(ConstBytes(job.cards[0]).subspan(4, 12)));
    EXPECT_FALSE(on_wire(key) || on_wire(ConstBytes(round.incoming(0)).first(16)));
}

// Rank 1 passes the block on to rank 3 before it has opened it.
TEST_F(Collectives, AnyDamageToAForwardingRecordEndsTheJobAndDeliversNothing) {
    constexpr std::size_t kBlock = 40;
    constexpr std::size_t kForwardingSize = kBlock + kTagSize + kForwardingRecordSize;
    for (std::size_t damage = 0; damage < 2 * kForwardingSize; ++damage) {
        network.transports.clear();
        Job job(4, settings);
        Communicator communicator(job, {0, 1, 2, 3});
        network.tap = [=](Buffer& record) {
            if (record.size() == kForwardingSize && damage < kForwardingSize)
                record[damage] ^= static_cast<Byte>(1 << damage % 8);
            else if (record.size() == kForwardingSize)
                record.erase(record.begin() + static_cast<long>(damage - kForwardingSize));
        };
        Round round(communicator, kBcast, kBlock);
        ASSERT_TRUE(fails_with({"authentication"}, [&] { round.finish(); })) << damage;
        for (const Rank rank : {1U, 2U, 3U})
            ASSERT_TRUE(round.incoming(rank) == Buffer(kBlock, 0xEE) ||
                        round.incoming(rank) == Buffer(kBlock));
    }
}

TEST_F(Collectives, ABlockReplayedInAnotherCallIsRefused) {
    Job job(2, settings);
    Communicator communicator(job, {0, 1});
    Buffer first;
    network.tap = [&](Buffer& record) {
        if (record.size() > 999 && first.empty())
            first = record;
        else if (record.size() > 999)
            copy_bytes(Bytes(first).first(999 + kTagSize), record.data());
    };
    Round(communicator, kBcast, 999).finish();
    Round again(communicator, kBcast, 999);
    EXPECT_TRUE(fails_with({"authentication", "from rank 0 to rank 1"}, [&] { again.finish(); }));
}

TEST_F(Collectives, RanksOfANodeOpenABlockWhereItLies) {
    network.ranks_per_node = 2;
    std::size_t sent = 0;
    network.tap = [&](Buffer& record) { sent += record.size(); };
    Job job(3, settings);
    Communicator communicator(job, {0, 0, 1});
    Round(communicator, kArrivalAllgather, kMiB).finish();
    EXPECT_EQ(std::exchange(sent, 0) / kMiB, 4U);
    Round(communicator, kBcast, kMiB).finish();
    EXPECT_EQ(sent / kMiB, 1U);
    EXPECT_TRUE(network.loans > 0 && network.loans_ended == network.loans);
}

TEST_F(Collectives, ASharedBlockHoldsNoPlaintextAndDamageToItIsFound) {
    network.ranks_per_node = 2;
    Job job(2, settings);
    Communicator communicator(job, {0, 0});
    Buffer earlier;
    network.tap_attachment = [&](Bytes block) { earlier = copy_of(block); };
    Round first(communicator, kBcast, 999);
    first.finish();
    const ConstBytes secret = ConstBytes(first.incoming(0)).first(16);
    ASSERT_EQ(earlier.size(), 999 + kTagSize);
    EXPECT_EQ(std::search(earlier.begin(), earlier.end(), secret.begin(), secret.end()),
              earlier.end());

    // The same block, as an earlier call sealed it.
    network.tap_attachment = [&](Bytes block) { copy_bytes(earlier, block.data()); };
    Round round(communicator, kBcast, 999);
    EXPECT_TRUE(fails_with({"authentication"}, [&] { round.finish(); }));
    EXPECT_EQ(round.incoming(1), Buffer(999));
}

TEST_F(Collectives, CallsOnTwoCommunicatorsMayRunAtOnce) {
    network.ranks_per_node = 3;
    Job job(3, settings);
    Communicator one(job, {0, 0, 0});
    Communicator other(job, {0, 0, 0}, false, 8);
    Round first(one, kArrivalAllgather, 300 * kKiB);
    Round second(other, kArrivalAllgather, 200 * kKiB);
    first.enter(0);
    first.poll(50);
    second.finish();
    first.finish();
}

TEST(ForwardedBlock, OpensOnlyUnderItsOwnLabel) {
    BlockPool pool(64);
    const auto provider = make_sodium_provider();
    Secret chain = secret_of(1);
    ForwardedBlock forwarded(pool, 5);
    forwarded.seal(*provider, chain, {1, 2, 3, 4}, bytes_of("hello"));
    Buffer text(5);
    for (const BlockLabel label :
         {BlockLabel{9, 2, 3, 4}, {1, 9, 3, 4}, {1, 2, 9, 4}, {1, 2, 3, 9}})
        EXPECT_TRUE(!forwarded.open(*provider, label, text) && text == Buffer(5));
    EXPECT_TRUE(forwarded.open(*provider, {1, 2, 3, 4}, text) &&
                text == copy_of(bytes_of("hello")));
    EXPECT_NE(copy_of(chain.view()), Buffer(kKeySize, 1));
}

} // namespace
} // namespace mpisecure
