// The eager limit that a pair agrees on as it goes.
#include "simulated_window.h"

namespace mpisecure {
namespace {

constexpr std::size_t kLong = 512 * kKiB;

class Adaptive : public testing::TestWithParam<unsigned> {
  protected:
    // The sender starts, stays away, and comes back.
    static void send_and_leave(Job& job, std::uint32_t from, std::size_t size) {
        const Transfer& receive = job[0].receive(static_cast<std::int32_t>(from), 0, size);
        const Transfer& send = job[from].send(0, 0, noise(size, size));
        job[from].stay_away();
        job.settle();
        ASSERT_TRUE(send.done && receive.done && receive.bytes == send.bytes);
    }

    static void adapt(Job& job, std::uint32_t from, std::size_t size = kLong) {
        send_and_leave(job, from, size);
        send_and_leave(job, from, size);
    }

    static Counters counters(Job& job, std::size_t rank) { return job[rank].engine.counters(); }

    Network network{GetParam()};
    Settings settings = default_settings();
};

TEST_P(Adaptive, OnceAdaptedTheDataArrivesWhileItsSenderIsAway) {
    Job job(2, settings);
    for (int round = 0; round < 5; ++round) {
        const Transfer& receive = job[0].receive(1, 0, kLong);
        const Transfer& send = job[1].send(0, 0, noise(kLong, 1));
        job[1].stay_away();
        while (job[0].engine.progress()) {
        }
        EXPECT_EQ(receive.done, round >= 2) << round;
        job.settle();
        ASSERT_TRUE(receive.done && receive.bytes == send.bytes);
    }
    EXPECT_EQ(counters(job, 1).limits_raised, 1U);
    EXPECT_EQ(counters(job, 1).rendezvous_sends, 2U);
    EXPECT_EQ(counters(job, 1).eager_sends, 3U);
    EXPECT_EQ(counters(job, 0).granted_bytes.peak, kLong);
    EXPECT_TRUE(job.shut_down());
}

TEST_P(Adaptive, ASenderThatWaitsAtOnceAsksForNothingAndNorDoesAFixedSmallLimit) {
    for (const bool fixed : {false, true}) {
        settings.eager_limit = fixed ? std::optional(16 * kKiB) : std::nullopt;
        Job job(2, settings);
        for (int round = 0; round < 5; ++round) {
            job[0].receive(1, 0, kLong);
            job[1].send(0, 0, noise(kLong, 1));
            if (fixed)
                job[1].stay_away();
            job.settle();
        }
        EXPECT_EQ(counters(job, 1).rendezvous_sends, 5U);
        EXPECT_EQ(counters(job, 0).granted_bytes.peak, 0U);
    }
}

TEST_P(Adaptive, AFixedLargeLimitIsAskedForOnceAndNotPassed) {
    settings.eager_limit = 200 * kKiB;
    Job job(2, settings);
    for (int round = 0; round < 4; ++round) {
        send_and_leave(job, 1, 200 * kKiB);
        send_and_leave(job, 1, 200 * kKiB + 1);
    }
    EXPECT_EQ(counters(job, 1).eager_sends, 3U);
    EXPECT_EQ(counters(job, 0).granted_bytes.peak, 400 * kKiB);
}

TEST_P(Adaptive, AFullBudgetIsTakenBackFromTheIdleAndNotFromTheBusy) {
    settings.eager_memory = 2 * kLong;
    Job job(4, settings);
    adapt(job, 1);
    adapt(job, 2);
    for (int round = 0; round < 16; ++round) {
        send_and_leave(job, 2, kLong);
        send_and_leave(job, 3, kLong);
    }
    EXPECT_EQ(counters(job, 1).limits_recalled, 1U);
    EXPECT_EQ(counters(job, 2).limits_recalled, 0U);
    EXPECT_EQ(counters(job, 3).limits_refused, 2U);
    EXPECT_EQ(counters(job, 3).limits_raised, 1U);
    EXPECT_EQ(counters(job, 0).granted_bytes.peak, settings.eager_memory);
}

TEST_P(Adaptive, RefusalsMakeAsksRare) {
    settings.eager_memory = 0;
    Job job(2, settings);
    for (int round = 0; round < 62; ++round)
        send_and_leave(job, 1, 80 * kKiB);
    EXPECT_EQ(counters(job, 1).limits_refused, 5U);
}

TEST_P(Adaptive, AReceiveMayComeAtAnyPointOfTheStreamAndBeShortOrScattered) {
    Job job(2, settings);
    adapt(job, 1);
    for (int polls = 0; polls < 30; ++polls) {
        const std::size_t room = polls % 3 == 1 ? kLong / 4 + 8 : kLong;
        const Transfer& send = job[1].send(0, 0, noise(kLong, 2), polls % 5 == 0 ? 4 : 0);
        for (int poll = 0; poll < polls / 2; ++poll)
            job[0].engine.progress();
        const Transfer& receive = job[0].receive(1, 0, room, polls % 2 == 0 ? 8 : 0);
        job.settle();
        ASSERT_TRUE(receive.done && receive.bytes == copy_of(ConstBytes(send.bytes).first(room)));
        EXPECT_EQ(receive.status.outcome, room < kLong ? MPISECURE_TRUNCATED : MPISECURE_DONE);
        EXPECT_EQ(receive.status.sent, kLong);
    }
    EXPECT_EQ(counters(job, 1).eager_sends, 30U);
    EXPECT_EQ(counters(job, 0).unexpected_bytes.peak, kLong);
    EXPECT_EQ(counters(job, 0).unexpected_bytes.now, 0U);
}

TEST_P(Adaptive, LongMessagesDoNotStarveOtherStreams) {
    network.longest_delay = 0;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 8});
    windows[1]->lock(0, MPISECURE_UNCHECKED);
    adapt(job, 1, 8 * kMiB);
    for (int count = 0; count < 200; ++count)
        job[0].receive(1, 0, 40 * kKiB);
    job[1].send(0, 1, Buffer(5 * kMiB)); // fills the window, so that the rest queue up
    const Transfer& put = windows[1].put(0, 0, noise(8, 7));
    for (int count = 0; count < 60; ++count)
        job[1].send(0, 0, Buffer(40 * kKiB));
    while (windows[0].contents() != put.bytes)
        ASSERT_TRUE(job.poll());
    EXPECT_GE(counters(job, 0).posted.now, 197U) << "one poll may bring two more";
}

TEST_P(Adaptive, KeepsOrderAndItsBudgetWhileLimitsComeAndGo) {
    constexpr std::size_t kLargest = 100 * kKiB;
    constexpr std::uint32_t kSenders = 5;
    settings.eager_memory = 500 * kKiB;
    settings.helper_threads = 0;
    Job job(kSenders + 1, settings);
    std::array<std::deque<Transfer*>, kSenders + 1> sends;
    std::vector<Transfer*> receives;
    constexpr std::size_t kSteps = 1200;
    for (std::size_t step = 0; step < kSteps; ++step) {
        // The busy pairs change over time.
        const auto from =
            static_cast<std::uint32_t>(1 + (step / 80 + network.random() % 2) % kSenders);
        const std::size_t size = network.random() % (step % 3 == 0 ? 100 : kLargest);
        sends[from].push_back(&job[from].send(0, 0, noise(size, step), 0, step % 17 == 0));
        job[from].stay_away();
        while (step % 10 > 2 && receives.size() <= step)
            receives.push_back(&job[0].receive(kAny, kAny, kLargest));
        for (int polls = 0; polls < 4; ++polls)
            for (Process& process : job.processes)
                process.engine.progress();
    }
    job.settle();
    for (const Transfer* receive : receives) {
        auto& queue = sends.at(static_cast<std::size_t>(receive->status.envelope.source));
        ASSERT_TRUE(receive->done && !queue.empty() && queue.front()->done);
        ASSERT_TRUE(copy_of(ConstBytes(receive->bytes).first(receive->status.received)) ==
                    queue.front()->bytes);
        queue.pop_front();
    }
    std::uint64_t recalls = 0;
    for (Process& process : job.processes)
        recalls += process.engine.counters().limits_recalled;
    EXPECT_GT(recalls, 2U);
    EXPECT_LE(counters(job, 0).granted_bytes.peak, settings.eager_memory);
    EXPECT_TRUE(job.shut_down());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Adaptive, testing::Values(1, 2, 3));

} // namespace
} // namespace mpisecure
