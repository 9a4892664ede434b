// Messages between engines, on a network that delays them.
#include "simulated_job.h"

namespace mpisecure {
namespace {

constexpr std::size_t kEager = kMaxEagerSize;
constexpr std::size_t kRecord = 32 * kKiB;

class Protocol : public testing::TestWithParam<unsigned> {
  protected:
    Protocol() { network.full_one_in = GetParam() % 2 == 0 ? 3 : 0; }

    Network network{GetParam()};
    Settings settings = default_settings();
};

TEST_P(Protocol, DeliversSizesOnBothSidesOfEachThreshold) {
    Job job(2, settings);
    for (const std::size_t edge :
         {std::size_t{1}, frame::kMaxInlineSize, 16 * kKiB, kEager, kRecord, 2 * kRecord}) {
        for (const std::size_t size : {edge - 1, edge, edge + 1}) {
            for (unsigned way = 0; way < 8; ++way) {
                const bool posted = (way & 1) != 0;
                const bool synchronous = (way & 2) != 0;
                const std::uint32_t to = way >> 2; // to itself, too
                Transfer* receive = posted ? &job[to].receive(0, 5, size) : nullptr;
                const Transfer& send = job[0].send(to, 5, noise(size, size), 0, synchronous);
                job.settle();
                ASSERT_EQ(send.done, posted || (!synchronous && size <= kEager)) << size;
                receive = posted ? receive : &job[to].receive(0, 5, size);
                job.settle();
                ASSERT_TRUE(send.done && receive->done && receive->bytes == send.bytes) << size;
                ASSERT_EQ(receive->status.received, size);
                ASSERT_EQ(receive->status.envelope.marks, 2);
            }
        }
    }
}

TEST_P(Protocol, CutsALargeMessageToTheRecordSize) {
    settings.record_size = kKiB;
    settings.eager_limit = 0;
    std::size_t longest = 0;
    network.tap = [&](Buffer& record) { longest = std::max(longest, record.size()); };
    Job job(2, settings);
    for (const std::size_t size : {9 * kKiB, kMaxEagerSize}) {
        const Transfer& send = job[0].send(1, 5, noise(size, size));
        const Transfer& receive = job[1].receive(0, 5, size);
        job.settle();
        ASSERT_TRUE(receive.done && receive.bytes == send.bytes) << size;
    }
    EXPECT_EQ(longest, record_size(0, kKiB, Protection::sealed, HeaderForm::compact));
}

// A fetch blocks, and inside a poll it would leave the second record with the link.
TEST_P(Protocol, FetchesNoCardInsideALinksPoll) {
    network.longest_delay = 1;
    network.full_one_in = 0;
    Job job(3, settings);
    const std::array receives = {&job[0].receive(1, 5, 1), &job[0].receive(2, 5, 1)};
    job[1].send(0, 5, {1});
    job[2].send(0, 5, {2});
    ASSERT_NE(network.bytes_under_way, 0);
    job.cards_fetched = 0;
    job.issue_card = [&](std::uint32_t rank) {
        EXPECT_EQ(network.bytes_under_way, 0);
        return job.cards.at(rank);
    };
    job[0].engine.progress();
    EXPECT_EQ(job.cards_fetched, 2);
    EXPECT_TRUE(receives[0]->done && receives[1]->done);
}

TEST_P(Protocol, KeepsOrderUnderRandomTrafficWithLittleMemoryAndFrequentRekeys) {
    settings.unexpected_memory = std::size_t{GetParam() % 2} * 100 * kKiB;
    settings.rekey_records = 7;
    settings.record_size = 4 * kKiB;
    constexpr std::size_t kLargest = 40000;
    Job job(3, settings);
    std::array<std::array<std::deque<Transfer*>, 3>, 3> sends; // to, from
    std::array<std::vector<Transfer*>, 3> receives;
    std::array<std::size_t, 3> sent_to{};
    for (std::int32_t step = 0; step < 1500; ++step) {
        const auto from = static_cast<std::uint32_t>(network.random() % 3);
        const auto to = static_cast<std::uint32_t>(network.random() % 3);
        const std::size_t size = network.random() % (step % 4 == 0 ? kLargest : 3000);
        sends[to][from].push_back(&job[from].send(to, step, noise(size, size), 0, step % 11 == 0));
        ++sent_to[to];
        while (step % 300 > 200 && receives[from].size() < sent_to[from])
            receives[from].push_back(&job[from].receive(kAny, kAny, kLargest));
        job[network.random() % 3].engine.progress();
    }
    for (std::size_t rank = 0; rank < 3; ++rank)
        while (receives[rank].size() < sent_to[rank])
            receives[rank].push_back(&job[rank].receive(kAny, kAny, kLargest));
    job.settle();
    for (std::size_t rank = 0; rank < 3; ++rank) {
        for (const Transfer* receive : receives[rank]) {
            auto& queue = sends[rank].at(static_cast<std::size_t>(receive->status.envelope.source));
            ASSERT_TRUE(receive->done && !queue.empty() && queue.front()->done);
            ASSERT_TRUE(copy_of(ConstBytes(receive->bytes).first(receive->status.received)) ==
                        queue.front()->bytes);
            queue.pop_front();
        }
    }
    EXPECT_GT(network.overtaken, 100U);
    EXPECT_TRUE(job.shut_down());
}

TEST_P(Protocol, MovesLayoutsRecordByRecordWhateverTheElements) {
    settings.record_size = kKiB + GetParam();
    Job job(2, settings);
    for (const std::size_t size : std::vector<std::size_t>{1344, 134400}) {
        for (const auto& [packed, unpacked] :
             std::vector<std::pair<std::size_t, std::size_t>>{{0, 12}, {12, 0}, {7, 64}, {32, 3}}) {
            const Transfer& send = job[0].send(1, 0, noise(size, size), packed);
            const Transfer& receive = job[1].receive(0, 0, size, unpacked);
            job.settle();
            ASSERT_TRUE(receive.done && receive.bytes == send.bytes);
            EXPECT_EQ(receive.status.outcome, MPISECURE_DONE);
            EXPECT_LE(std::max(send.largest_piece, receive.largest_piece), 1344U);
            EXPECT_EQ(send.layouts_held + receive.layouts_held, 0);
        }
    }
}

TEST_P(Protocol, TruncatesAndCarriesOn) {
    Job job(2, settings);
    for (const std::size_t size : {std::size_t{800}, 4 * kRecord}) {
        for (const std::size_t room : {std::size_t{0}, std::size_t{13}, size - 3}) {
            for (const std::size_t element : {0U, 8U}) {
                const Transfer& send = job[0].send(1, 0, noise(size, room), element);
                const Transfer& receive = job[1].receive(0, 0, room);
                job.settle();
                ASSERT_TRUE(send.done && receive.done);
                EXPECT_EQ(receive.status.outcome, MPISECURE_TRUNCATED);
                EXPECT_EQ(receive.status.sent, size);
                EXPECT_TRUE(receive.bytes == copy_of(ConstBytes(send.bytes).first(room)));
            }
        }
    }
}

TEST_P(Protocol, ReportsAMessageThatEndsInsideAnElement) {
    Job job(2, settings);
    job[0].send(1, 0, noise(20, 1));
    const Transfer& receive = job[1].receive(0, 0, 80, 8);
    job.settle();
    EXPECT_EQ(receive.status.outcome, MPISECURE_MISMATCHED);
    EXPECT_EQ(receive.status.received, 16U);
}

TEST_P(Protocol, ProbesAndMatchedProbes) {
    Job job(2, settings);
    for (const std::size_t size : {std::size_t{10}, 3 * kRecord}) {
        const Transfer& send = job[0].send(1, 7, noise(size, 1));
        job.settle();
        EXPECT_EQ(job[1].engine.probe({1, 0, 8}), nullptr);
        ASSERT_NE(job[1].engine.probe({1, kAny, 7}), nullptr);
        Message* matched = job[1].engine.matched_probe({1, 0, kAny});
        ASSERT_EQ(matched->size, size);
        EXPECT_EQ(job[1].engine.probe({1, kAny, kAny}), nullptr);
        Transfer& receive = job[1].make(Buffer(size));
        job[1].engine.receive(*matched, receive.data(), receive.completion());
        job.settle();
        EXPECT_TRUE(receive.done && receive.bytes == send.bytes);
    }
}

TEST_P(Protocol, CancelsWhatHasNotMatched) {
    Job job(2, settings);
    const Transfer& receive = job[1].receive(0, 0, 10);
    job[1].engine.cancel(*receive.receive);
    EXPECT_EQ(receive.status.outcome, MPISECURE_CANCELLED);

    const Transfer& kept = job[0].send(1, 0, noise(2 * kEager, 1));
    const Transfer& dropped = job[0].send(1, 0, noise(2 * kEager, 2));
    job.settle();
    job[0].engine.cancel(*dropped.send);
    job.settle();
    EXPECT_EQ(dropped.status.outcome, MPISECURE_CANCELLED);
    const Transfer& first = job[1].receive(0, 0, 2 * kEager);
    job[0].engine.cancel(*kept.send); // too late: it has matched
    job.settle();
    EXPECT_TRUE(kept.done && kept.status.outcome == MPISECURE_DONE && first.bytes == kept.bytes);
    EXPECT_EQ(job[1].engine.probe({1, kAny, kAny}), nullptr);
}

TEST_P(Protocol, AReceiveOutlastsWhatItsSenderWaitsFor) {
    Job job(2, settings);
    job[0].send(1, 0, {}, 0, true);
    job.settle();
    network.full_one_in = 1;
    const Transfer& receive = job[1].receive(0, 0, 0);
    job[1].engine.progress();
    EXPECT_FALSE(receive.done);
    network.full_one_in = 0;
    job.settle();
    EXPECT_TRUE(receive.done);
}

TEST_P(Protocol, AShortSynchronousSendTakesOneRecordEachWayAndCanBeCancelled) {
    Job job(2, settings);
    const Transfer& kept = job[0].send(1, 0, noise(kKiB, 1), 0, true);
    job.settle();
    const Transfer& receive = job[1].receive(0, 0, kKiB);
    job.settle();
    EXPECT_TRUE(kept.done && receive.done && receive.bytes == kept.bytes);
    EXPECT_EQ(job[0].engine.counters().records_sealed + job[1].engine.counters().records_sealed,
              2U);
    // More than the credit, which each must give back.
    for (int round = 0; round < 100; ++round) {
        const Transfer& dropped = job[0].send(1, 0, noise(16 * kKiB, 2), 0, true);
        job.settle();
        ASSERT_EQ(job[1].engine.counters().unexpected_bytes.now, 16 * kKiB);
        job[0].engine.cancel(*dropped.send);
        job.settle();
        ASSERT_EQ(dropped.status.outcome, MPISECURE_CANCELLED);
    }
    EXPECT_EQ(job[1].engine.probe({1, kAny, kAny}), nullptr);
}

TEST_P(Protocol, AMessageToItselfIsCopiedAtOnceToAPostedReceiveButOvertakesNone) {
    Job job(1, settings);
    const Transfer& posted = job[0].receive(0, 0, kMiB);
    const Transfer& direct = job[0].send(0, 0, noise(kMiB, 1));
    EXPECT_TRUE(direct.done && posted.done && posted.bytes == direct.bytes);
    const Transfer& first = job[0].send(0, 0, noise(8, 2));
    const Transfer& receive = job[0].receive(0, 0, 8);
    job[0].send(0, 0, noise(8, 3));
    job.settle();
    EXPECT_EQ(receive.bytes, first.bytes);
}

TEST_P(Protocol, BuffersUpToItsMemoryThenFallsBackWithoutDeadlock) {
    settings.unexpected_memory = kMiB;
    Job job(2, settings);
    std::vector<Transfer*> sends(3000);
    for (std::size_t tag = 0; tag < sends.size(); ++tag)
        sends[tag] = &job[0].send(1, static_cast<std::int32_t>(tag), noise(kKiB, tag));
    job.settle();
    const auto buffered = static_cast<std::size_t>(std::ranges::count_if(sends, &Transfer::done));
    EXPECT_EQ(buffered, kMiB / credit_cost(kKiB) + kCreditAllowance / credit_cost(kKiB));
    for (std::size_t tag = sends.size(); tag-- > 0;) {
        const Transfer& receive = job[1].receive(0, static_cast<std::int32_t>(tag), kKiB);
        job.settle();
        ASSERT_TRUE(receive.done && receive.bytes == sends[tag]->bytes);
    }
    const Transfer& after = job[0].send(1, 0, noise(kKiB, 1));
    job.settle();
    EXPECT_TRUE(after.done) << "the credit did not come back";
}

TEST_P(Protocol, AStalledReceiverHoldsOneWindowAndStopsNoOneElse) {
    Job job(3, settings);
    network.full_one_in = 0;
    const Transfer& stalled = job[1].receive(0, 0, 3 * kWindow);
    job[0].send(1, 0, Buffer(3 * kWindow, 1));
    for (int poll = 0; poll < 20; ++poll)
        job[1].engine.progress();
    const Transfer& other = job[2].receive(0, 0, 4 * kRecord);
    job[0].send(2, 0, Buffer(4 * kRecord));
    for (int poll = 0; poll < 2000; ++poll) {
        job[0].engine.progress();
        job[2].engine.progress();
    }
    EXPECT_TRUE(other.done);
    EXPECT_NEAR(static_cast<double>(network.bytes_under_way), kWindow, kRecord + kKiB);
    job.settle();
    EXPECT_TRUE(stalled.done && stalled.bytes == Buffer(3 * kWindow, 1));
}

TEST_P(Protocol, ShutdownWaitsForDataOnItsWay) {
    for (const std::uint32_t size : {1U, 2U, 3U, 6U}) {
        Job job(size, settings);
        const Transfer& receive = job[size / 2].receive(kAny, 0, kMiB);
        const Transfer& send = job[size - 1].send(size / 2, 0, noise(kMiB, size));
        ASSERT_TRUE(job.shut_down());
        EXPECT_TRUE(receive.done && receive.bytes == send.bytes);
    }
}

TEST_P(Protocol, ShutdownWaitsForEveryRank) {
    Job job(5, settings);
    for (int round = 0; round < 500; ++round) {
        for (std::size_t rank = 0; rank < 5; ++rank) {
            ASSERT_FALSE(rank != 4 && job[rank].engine.try_shutdown() != MPISECURE_ARRIVING);
            job[rank].engine.progress();
        }
    }
    EXPECT_TRUE(job.shut_down());
}

TEST_P(Protocol, OneRankThatStaysCallsOffTheShutdownOfAll) {
    Job job(5, settings);
    std::set<std::size_t> told;
    for (int round = 0; round < 500; ++round) {
        for (std::size_t rank = 0; rank < 5; ++rank) {
            if (!told.contains(rank) && job[rank].engine.try_shutdown(rank == 3) == MPISECURE_STAYS)
                told.insert(rank);
            job[rank].engine.progress();
        }
    }
    EXPECT_EQ(told.size(), 5U);
    EXPECT_TRUE(job.shut_down());
}

TEST_P(Protocol, AnotherWorldNeedsOnlyOneCardAndPartsCleanly) {
    Job parent(1, settings, "parent");
    Job child(1, settings, "child");
    const Transfer& send = child[0].send(child[0].meet(parent[0]), 0, noise(kMiB, 1));
    EXPECT_NE(child[0].engine.try_shutdown(), MPISECURE_ENDED);
    settle({&parent, &child});
    const Transfer& receive = parent[0].receive(0, 0, kMiB);
    settle({&parent, &child});
    EXPECT_TRUE(receive.done && receive.bytes == send.bytes);
    EXPECT_TRUE(child.shut_down()); // while the parent makes no call
    parent.settle();
    EXPECT_EQ(network.connections, 0U);
    EXPECT_TRUE(
        fails_with({"MPI_Finalize"}, [&] { parent[0].send(parent[0].meet(child[0]), 0, {}); }));
}

TEST_P(Protocol, ASendToAnotherWorldCanBeCancelledThoughThatHasLeft) {
    Job parent(1, settings, "parent");
    Job child(1, settings, "child");
    const Transfer& before = parent[0].send(parent[0].meet(child[0]), 0, {}, 0, true);
    const Transfer& after = parent[0].send(parent[0].meet(child[0]), 0, {}, 0, true);
    settle({&parent, &child});
    ASSERT_TRUE(child.shut_down());
    parent[0].engine.cancel(*before.send);
    parent.settle();
    parent[0].engine.cancel(*after.send);
    EXPECT_TRUE(before.status.outcome == MPISECURE_CANCELLED &&
                after.status.outcome == MPISECURE_CANCELLED);
    EXPECT_TRUE(parent.shut_down());
}

TEST_P(Protocol, ASendToOneselfIsACopy) {
    Job job(2, settings);
    for (const std::uint32_t to : {0U, 1U}) {
        const Transfer& send = job[0].send(to, 0, noise(kMiB, 1));
        const Transfer& receive = job[to].receive(0, 0, kMiB);
        job.settle();
        EXPECT_TRUE(receive.done && receive.bytes == send.bytes);
        EXPECT_EQ(job[0].engine.counters().bytes_sealed / kMiB, to);
        EXPECT_EQ(job[0].engine.counters().bytes_unsealed, 0U);
    }
}

// Behind a stream that fills the link, too.
TEST_P(Protocol, ASendToOneselfIsCancelledAtOnceUnlessItHasMatched) {
    Job job(1, settings);
    for (unsigned way = 0; way < 6; ++way) {
        if (way % 2 != 0) {
            job[0].receive(0, 1, 8 * kMiB);
            job[0].send(0, 1, Buffer(8 * kMiB));
            job[0].engine.progress();
        }
        const Transfer& send = job[0].send(0, 7, {}, 0, true);
        while (way >= 2 && job[0].engine.probe({1, 0, 7}) == nullptr)
            job[0].engine.progress();
        Message* matched = way >= 4 ? job[0].engine.matched_probe({1, 0, 7}) : nullptr;
        job[0].engine.cancel(*send.send);
        EXPECT_EQ(send.done && send.status.outcome == MPISECURE_CANCELLED, matched == nullptr)
            << way;
        if (matched != nullptr)
            job[0].engine.receive(*matched, {}, {});
        job.settle();
        EXPECT_TRUE(send.done && job[0].engine.probe({1, 0, 7}) == nullptr);
    }
}

INSTANTIATE_TEST_SUITE_P(Seeded, Protocol, testing::Range(1U, 5U));

TEST(Contact, KeysAndEndpointsAreMadeOnlyForPeersInUse) {
    const Network network(1);
    Job job(40, default_settings());
    job.settle();
    EXPECT_EQ(network.connections + job.cards_fetched, 0U);
    job[3].send(17, 0, {});
    job.settle();
    EXPECT_EQ(network.connections, 1U);
    EXPECT_EQ(job.cards_fetched, 2U);
}

TEST(Contact, TooManyUnexpectedMessagesIsAClearError) {
    const Network network(1);
    Settings settings = default_settings();
    settings.unexpected_messages = 3;
    Job job(2, settings);
    for (int i = 0; i < 3; ++i)
        job[0].send(1, 0, {});
    job.settle();
    job[0].send(1, 0, {});
    EXPECT_TRUE(
        fails_with({"more than 3", "rank 0", "UNEXPECTED_MESSAGES"}, [&] { job.settle(); }));
}

} // namespace
} // namespace mpisecure
