// Small messages that share records, and compact headers.
#include "simulated_job.h"

namespace mpisecure {
namespace {

class SmallMessages : public testing::Test {
  protected:
    SmallMessages() {
        network.ranks_per_node = 2;
        network.tap = [this](const Buffer& record) { records.push_back(record); };
    }

    // Gives the number of records that left before the next progress.
    std::size_t send(int count, std::size_t size = 8) {
        const std::size_t before = records.size();
        for (int i = 0; i < count; ++i)
            sent.push_back(&job[0].send(1, i, noise(size, sent.size())));
        return records.size() - before;
    }

    bool all_arrive_in_order() {
        std::vector<const Transfer*> received;
        for (const Transfer* message : sent)
            received.push_back(&job[1].receive(0, kAny, message->bytes.size()));
        job.settle();
        return std::ranges::equal(std::exchange(sent, {}), received,
                                  [](const Transfer* from, const Transfer* to) {
                                      return from->done && to->done && from->bytes == to->bytes;
                                  });
    }

    void expect_few_bursts_while_computing() {
        int gathered = 0;
        for (int round = 0; round < 100; ++round) {
            gathered += send(16) != 16 ? 1 : 0;
            job[0].stay_away();
            ASSERT_TRUE(all_arrive_in_order());
        }
        EXPECT_LT(gathered, 10);
    }

    // The simulated clock goes on by 10 microseconds at each look, so only stay_away() makes a
    // burst late.
    Network network{1};
    std::vector<Buffer> records;
    std::vector<const Transfer*> sent;
    Job job{2, default_settings()};
};

TEST_F(SmallMessages, LeaveAtOnceWhenAloneAndTake39BytesFor8) {
    for (int round = 0; round < 3; ++round) {
        EXPECT_EQ(send(1), 1U);
        EXPECT_TRUE(all_arrive_in_order());
    }
    job[0].engine.try_send(job[0].engine.peer(1), {}, job[0].make(Buffer(8)).data(),
                           MPISECURE_UNTIL_WAIT);
    EXPECT_EQ(records.back().size(), 39U);
}

TEST_F(SmallMessages, KeepEnvelopesAtTheEdgesOfTheShortFrame) {
    for (const Envelope& envelope : std::vector<Envelope>{
             {65535, 65535, INT32_MAX, 0}, {65536, 0, 0, 0}, {0, 65536, 0, 0}, {0, 0, 0, 1}}) {
        job[0].engine.try_send(job[0].engine.peer(1), envelope, {}, MPISECURE_UNTIL_WAIT);
        job.settle();
        const Message* message = job[1].engine.probe(key_of(envelope));
        ASSERT_NE(message, nullptr);
        EXPECT_EQ(message->envelope.marks, envelope.marks);
    }
}

TEST_F(SmallMessages, ShareOneRecordAfterTheFirstOfABurst) {
    for (int round = 0; round < 5; ++round) {
        records.clear();
        EXPECT_EQ(send(16), 1U);
        job[0].engine.progress();
        EXPECT_EQ(records.size(), 2U);
        EXPECT_TRUE(all_arrive_in_order());
    }
}

TEST_F(SmallMessages, LeaveWhenTheirRecordIsFull) {
    EXPECT_EQ(send(1 + 2 * 7, 4 * kKiB), 3U);
    EXPECT_FALSE(job[0].engine.has_gathered());
    EXPECT_TRUE(all_arrive_in_order());
}

TEST_F(SmallMessages, KeepTheirOrderAmongOthersOnALinkThatIsOftenFull) {
    network.full_one_in = 2;
    for (int round = 0; round < 200; ++round) {
        for (int run = 0; run < 4; ++run)
            send(static_cast<int>(1 + network.random() % 6), network.random() % (8U << 4 * run));
        ASSERT_TRUE(all_arrive_in_order()) << round;
    }
    EXPECT_GT(network.refusals, 100U);
    EXPECT_TRUE(job.shut_down());
}

TEST_F(SmallMessages, AreSeldomGatheredForAProgramThatComputesAndAgainOnceItWaits) {
    ASSERT_NO_FATAL_FAILURE(expect_few_bursts_while_computing());
    for (int round = 0; round < 300; ++round) {
        send(16);
        ASSERT_TRUE(all_arrive_in_order());
    }
    EXPECT_EQ(send(16), 1U);
}

TEST_F(SmallMessages, WhoseSendsBlockShareARecordFromTheFourthInARow) {
    job[0].gather = MPISECURE_IN_A_ROW;
    EXPECT_EQ(send(3), 3U);
    job[0].engine.end_bursts();
    EXPECT_EQ(send(64), 3U);
    job[0].engine.end_bursts();
    EXPECT_EQ(records.size(), 7U);
    EXPECT_TRUE(all_arrive_in_order());
}

TEST_F(SmallMessages, WhoseSendsBlockAreSeldomGatheredForAProgramThatComputesAndPauseNoOthers) {
    job[0].gather = MPISECURE_IN_A_ROW;
    ASSERT_NO_FATAL_FAILURE(expect_few_bursts_while_computing());
    job[0].gather = MPISECURE_UNTIL_WAIT;
    EXPECT_EQ(send(16), 1U);
}

TEST_F(SmallMessages, AreSeldomGatheredIfEachIsWaitedFor) {
    int gathered = 0;
    for (int message = 0; message < 500; ++message) {
        if (send(1) == 0) {
            ++gathered;
            job[0].engine.progress();
        }
    }
    EXPECT_TRUE(gathered > 0 && gathered < 10) << gathered;
    EXPECT_TRUE(all_arrive_in_order());
}

// Within a node, the simulated link keeps order.
TEST(CompactHeaders, LetNoAlteredRepeatedOrMissingRecordTakeEffect) {
    constexpr std::size_t kBits = std::size_t{39} * 8;
    for (std::size_t attack = 0; attack < kBits + 2; ++attack) {
        Network network(1);
        network.ranks_per_node = 2;
        Settings settings = default_settings();
        settings.rekey_records = 1 + attack % 3;
        Job job(2, settings);
        std::vector<Buffer> seen;
        network.tap = [&](Buffer& record) {
            seen.push_back(record);
            if (seen.size() == 3 && attack < kBits)
                record.at(attack / 8) ^= static_cast<Byte>(1U << attack % 8);
            if (seen.size() == 3 && attack == kBits)
                record = seen[1];
        };
        network.drops = [&](const Buffer& /*any*/) { return seen.size() == 3 && attack > kBits; };
        for (std::int32_t tag = 0; tag < 4; ++tag)
            job[0].engine.try_send(job[0].engine.peer(1), {0, 0, tag, 0},
                                   job[0].make(Buffer(8)).data(), MPISECURE_ALONE);
        ASSERT_TRUE(fails_with({"authentication"}, [&] { job.settle(); })) << attack;
        ASSERT_EQ(job[1].engine.counters().records_opened, 2U) << attack;
    }
}

} // namespace
} // namespace mpisecure
