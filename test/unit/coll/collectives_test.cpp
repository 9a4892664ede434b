// The netmod's own collectives, between real engines.
#include "collective_calls.h"

#include <numeric>

namespace mpisecure {
namespace {

void enter_at_random(Round& round, Rank size, std::mt19937& random) {
    std::vector<Rank> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const Rank rank : order) {
        round.enter(rank);
        round.poll(static_cast<int>(random() % 3 * 40));
    }
}

void enter_all_but(Round& round, Rank size, Rank late) {
    for (Rank rank = 0; rank < size; ++rank)
        if (rank != late)
            round.enter(rank);
    EXPECT_FALSE(round.poll(500));
}

TEST_F(Collectives, EachIsRightForAnyCountPlacementSizeTypeAndOrderOfArrival) {
    settings.rekey_records = 5;
    auto draw = [&](std::uint32_t below) {
        return static_cast<std::uint32_t>(network.random() % below);
    };
    for (Rank size = 2; size <= 11; ++size) {
        settings.eager_limit = size % 4 == 0 ? std::optional<std::size_t>(0) : std::nullopt;
        settings.record_size = size == 5 ? kKiB : 0;
        settings.scope = size % 3 == 0 ? Scope::network : Scope::all;
        network.full_one_in = size % 2 * 4;
        std::vector<std::uint32_t> nodes(size);
        std::vector<std::uint32_t> hosts(size); // not always what the communicator takes for nodes
        std::ranges::generate(nodes, [&] { return draw(size < 10 ? 3 : 7); });
        std::ranges::generate(hosts, [&] { return draw(2); });
        Job job = job_on(size % 2 == 0 ? nodes : hosts);
        Communicator communicator(job, nodes);
        for (const Way& way : kWays) {
            for (const std::size_t block : {12U, 1200U, 15996U, 72000U, size < 6 ? 300012U : 12U}) {
                const RoundOptions options{draw(size), draw(2) == 0, draw(2) == 0 ? 0U : 12U,
                                           draw(2) == 0};
                SCOPED_TRACE(concat(way.name, ", ", size, " ranks, ", block, " bytes"));
                for (CommView& view : communicator.views)
                    view.calls_apart = draw(3);
                Round round(communicator, way, block, options);
                enter_at_random(round, size, network.random);
                ASSERT_NO_FATAL_FAILURE(round.finish());
            }
        }
        for (Rank rank = 0; rank < size; ++rank) {
            EXPECT_EQ(counters(job, rank).unexpected.now, 0U);
            for (const Transfer* layout : communicator.types[rank].layouts)
                EXPECT_EQ(layout->layouts_held, 0);
        }
        EXPECT_TRUE(job.shut_down());
    }
}

TEST_F(Collectives, NoRankLeavesABarrierBeforeTheLastHasCome) {
    Job job = job_on({0, 1, 2, 0, 1, 0, 3, 4});
    Communicator communicator(job, network.nodes);
    for (Rank late = 0; late < 8; ++late) {
        Round round(communicator, kBarrier, 0);
        enter_all_but(round, 8, late);
        for (Rank rank = 0; rank < 8; ++rank)
            EXPECT_FALSE(round.has_left(rank));
        round.finish();
    }
}

TEST_F(Collectives, StreamsLongerThanTheRelaysMemoryDoNotDeadlock) {
    for (const Way way : {kDirectAllgather, kRingAllgather}) {
        Job job = job_on({0, 0, 1, 2});
        Communicator communicator(job, network.nodes);
        Round round(communicator, way, 9 * kMiB);
        enter_all_but(round, 4, 1);
        round.finish();
    }
}

TEST_F(Collectives, EachBlockIsSealedOnceAndCrossesToEachNodeOnce) {
    const std::vector<std::uint32_t> uneven = {2, 0, 1, 0, 2, 0, 0};
    for (const Scope scope : {Scope::all, Scope::network}) {
        settings.scope = scope;
        for (const Way way : std::span(kWays).first(5)) {
            const bool relays =
                way.begin != kSmallBcast.begin && way.begin != kDoublingAllgather.begin;
            for (const std::size_t block : {8 * kKiB, 300 * kKiB}) {
                SCOPED_TRACE(concat(way.name, ", ", block, " bytes"));
                Job job = job_on(uneven);
                Communicator communicator(job, uneven);
                network.bytes_between_nodes = 0;
                Round round(communicator, way, block, {.root = 3});
                enter_at_random(round, 7, network.random);
                round.finish();
                const bool bcast = way.collective == MPISECURE_BCAST;
                const std::size_t once = block * 2 * (bcast ? 1 : 7);
                EXPECT_GE(network.bytes_between_nodes, once);
                EXPECT_LE(network.bytes_between_nodes, once + once / 20);
                for (Rank rank = 0; relays && block > 8 * kKiB && rank < 7; ++rank)
                    EXPECT_EQ((counters(job, rank).bytes_sealed + block / 20) / (block / 10),
                              !bcast || rank == 3 ? 10U : 0U);
            }
        }
    }
}

TEST_F(Collectives, RanksOfANodeOpenABlockWhereItLies) {
    std::size_t copied = 0;
    network.tap = [&](Buffer& record) { copied += record.size(); };
    Job job = job_on(two_nodes);
    Communicator communicator(job, two_nodes);
    Round(communicator, kDirectAllgather, kMiB).finish();
    EXPECT_EQ(std::exchange(copied, 0) / kMiB, 8U);
    Round(communicator, kRelayedBcast, kMiB).finish();
    EXPECT_EQ(copied / kMiB, 1U);
    EXPECT_TRUE(network.loans > 0 && network.loans_ended == network.loans);
}

TEST_F(Collectives, EarlyRanksFinishWithEachOtherWhicheverRankIsLate) {
    Job job = job_on(two_nodes);
    Communicator communicator(job, two_nodes);
    for (const Way way : {kDirectAllgather, kAlltoall}) {
        for (const std::size_t block : {kKiB, 8 * kKiB, 80 * kKiB}) {
            for (Rank late = 0; late < 8; late += 3) {
                Round round(communicator, way, block);
                enter_all_but(round, 8, late);
                for (Rank pair = 0; pair < 64; ++pair)
                    ASSERT_TRUE(pair / 8 == late ||
                                round.has(pair / 8, pair % 8) == (pair % 8 != late));
                round.finish();
            }
        }
    }
}

// Whether ranks come together is learnt, also by one that is always the late one.
TEST_F(Collectives, BlocksOf8KiBAreBundledOnlyWhileRanksArriveApart) {
    network.longest_delay = 0;
    settings.scope = Scope::network; // so that only records to the other node are sealed
    Job job = job_on(two_nodes);
    Communicator communicator(job, two_nodes);
    auto sends_of_rank_5 = [&](bool late) {
        Round round(communicator, kAlltoall, 8 * kKiB);
        if (late)
            enter_all_but(round, 8, 5);
        const std::uint64_t before = counters(job, 5).eager_sends;
        round.finish();
        return counters(job, 5).eager_sends - before;
    };
    for (unsigned call = 0; call < CommView::kCallsApart; ++call)
        sends_of_rank_5(false);
    EXPECT_EQ(sends_of_rank_5(false), 7U);
    EXPECT_EQ(sends_of_rank_5(true), 7U);
    for (unsigned call = 0; call < 2 * CommView::kCallsApart; ++call)
        EXPECT_EQ(sends_of_rank_5(true), 4U) << "one to the other node, and one to each neighbour";
}

TEST_F(Collectives, WhatALateRankIsOwedIsSealedAheadWithinTheBudget) {
    Job job = job_on({0, 1});
    Communicator communicator(job, network.nodes);
    Round round(communicator, kAlltoall, 20 * kMiB);
    round.enter(0);
    round.poll(500);
    EXPECT_GT(counters(job, 0).bytes_sealed, 15 * kMiB);
    EXPECT_LE(counters(job, 0).bytes_sealed, 16 * kMiB);
    round.finish();
    EXPECT_LT(counters(job, 0).bytes_sealed, 21 * kMiB);
}

TEST_F(Collectives, ReductionsGiveTheSameBitsOnEveryRankAndInAnyOrderOfArrival) {
    Job job = job_on({0, 1, 2, 0, 1, 0, 0});
    Communicator communicator(job, network.nodes);
    for (const Way way : {kSmallAllreduce, kLongAllreduce, kReduce}) {
        Buffer first;
        for (int run = 0; run < 6; ++run) {
            Round round(communicator, way, 200 * kKiB, {.root = 1, .operation = kOrderSensitive});
            enter_at_random(round, 7, network.random);
            round.finish();
            EXPECT_TRUE(run == 0 || round.incoming(1) == first) << way.name;
            first = round.incoming(1);
        }
        // The control: other trees give other bits.
        Communicator other(job, {0, 0, 0, 1, 1, 1, 1}, 8);
        Round round(other, way, 200 * kKiB, {.root = 1, .operation = kOrderSensitive});
        round.finish();
        EXPECT_FALSE(round.incoming(1) == first);
    }
}

TEST_F(Collectives, ADerivedTypeIsPackedAChunkAtATime) {
    Job job = job_on({0, 1, 1});
    for (const Way way : {kRelayedBcast, kDirectAllgather, kAlltoall, kScatter, kLongAllreduce}) {
        Communicator communicator(job, network.nodes);
        Round(communicator, way, 2400000, {.packed = 24}).finish();
        std::size_t largest = 0;
        for (const Rank rank : {0U, 2U})
            for (const Transfer* layout : communicator.types[rank].layouts)
                largest = std::max(largest, layout->largest_piece);
        EXPECT_TRUE(largest > 0 && largest <= 257 * kKiB) << way.name << ": " << largest;
    }
}

TEST_F(Collectives, HelperThreadsSealAndOpenForwardedBlocks) {
    for (const std::size_t helpers : {0U, 2U}) {
        settings.helper_threads = helpers;
        Job job = job_on({0, 1, 1});
        Communicator communicator(job, network.nodes);
        Round(communicator, kRelayedBcast, 3 * kMiB).finish();
        for (const Process& process : job.processes)
            EXPECT_EQ(process.helpers_made, helpers);
        Round(communicator, kDirectAllgather, 1200000, {.packed = 24}).finish();
    }
}

// The other rank takes the same algorithm, MPICH's, or another of ours. It may come late, and go on
// to many more calls on another communicator that has the same context and members.
TEST_F(Collectives, RanksThatGiveDifferentSizesAreNamed) {
    for (std::size_t each = 0; each < 6 * kWays.size(); ++each) {
        const Way way = kWays.at(each / 6);
        const bool late = each % 2 != 0;
        const bool generic = each % 6 < 2;
        const auto sibling = std::ranges::find_if(kWays, [&](const Way& one) {
            return one.collective == way.collective && (one.begin == way.begin) == (each % 6 < 4);
        });
        const bool lenient =
            way.collective == MPISECURE_GATHER || way.collective == MPISECURE_SCATTER;
        if (sibling == kWays.end() || (lenient && !generic))
            continue;
        Job job = job_on({0, 1});
        Communicator communicator(job, {0, 1});
        const bool up = way.collective == MPISECURE_GATHER || way.collective == MPISECURE_REDUCE;
        const RoundOptions options{.root = up ? 0U : 1U};
        Round one(communicator, way, 100000, options);
        Round other(communicator, {"", way.collective, generic ? nullptr : sibling->begin}, 99000,
                    options);
        one.enter(0);
        auto wait = [&] {
            for (int polls = 0; polls < 500; ++polls, job[0].stay_away())
                one.poll(), other.poll(), job[1].engine.progress();
        };
        if (late)
            wait();
        EXPECT_TRUE(fails_with({"different sizes"},
                               [&] {
                                   other.enter(1);
                                   Communicator reused(job, {0, 1});
                                   for (std::size_t call = 0; generic && call < 100; ++call)
                                       Round(reused, {"", way.collective, nullptr}, call).enter(1);
                                   wait();
                               }))
            << way.name << ' ' << each % 6;
    }
}

TEST_F(Collectives, ARankThatIsOnlyVeryLateIsNoError) {
    Job job = job_on({0, 1, 1});
    Communicator communicator(job, network.nodes);
    for (const Way way : kWays) {
        for (Rank late = 0; late < 3; ++late) {
            Round round(communicator, way, 1000 + late, {.root = (late + 1) % 3});
            round.enter((late + 1) % 3);
            round.enter((late + 2) % 3);
            for (int polls = 0; polls < 500; ++polls, round.poll())
                for (Process& process : job.processes)
                    process.stay_away(), process.engine.progress();
            round.finish();
        }
    }
    const auto claims =
        static_cast<std::size_t>(std::ranges::count(job.claims, 0U, &SizeClaim::rank));
    EXPECT_TRUE(claims > 0 && claims <= kWays.size() * 2 * 2) << claims;
}

TEST_F(Collectives, SeveralCallsMayRunAtOnce) {
    Job job = job_on({0, 0, 1, 1, 1});
    Communicator one(job, network.nodes);
    Communicator other(job, network.nodes, 8);
    std::deque<Round> rounds;
    for (const Way way : kWays) {
        rounds.emplace_back(one, way, 40 * kKiB);
        rounds.emplace_back(other, way, kKiB);
        rounds.emplace_back(one, way, 2 * kKiB);
    }
    for (Rank rank = 0; rank < 5; ++rank)
        for (Round& round : rounds)
            round.enter(rank), round.poll(3);
    for (; !rounds.empty(); rounds.pop_back())
        rounds.back().finish();
}

} // namespace
} // namespace mpisecure
