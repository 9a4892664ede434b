// Short streams that interrupt long ones.
#include "simulated_window.h"

namespace mpisecure {
namespace {

constexpr std::size_t kLongStream = 32 * kMiB;

// With headers in full and compact, and with helpers or without.
class Streams : public testing::TestWithParam<unsigned> {
  protected:
    Streams() {
        network.ranks_per_node = 1 + GetParam() % 2;
        network.full_one_in = 5;
        settings.helper_threads = GetParam() / 2;
        settings.rekey_records = 50;
    }

    static void run_until(Job& job, const std::function<bool()>& done) {
        for (int round = 0; !done(); ++round) {
            ASSERT_LT(round, 100000);
            job[0].engine.progress();
            job[1].engine.progress();
        }
    }

    Network network{GetParam()};
    Settings settings = default_settings();
};

TEST_P(Streams, OfEveryKindPassALongMessageAndThoseQueuedBehindIt) {
    for (const std::size_t eager_limit : {16 * kKiB, kMiB}) {
        network.transports.clear();
        settings.eager_limit = eager_limit;
        Job job(2, settings);
        SimulatedWindows windows(job, {.size = 100 * kKiB + 8});
        windows[0]->lock(1, MPISECURE_UNCHECKED);
        job[0].send(1, 9, noise(100 * kKiB, 1)); // which asks for a grant
        job[1].receive(0, 9, 100 * kKiB);
        job.settle();

        const Transfer& ahead = job[0].send(1, 0, noise(kLongStream, 1));
        const Transfer& arriving = job[1].receive(0, 0, kLongStream);
        job[0].send(1, 0, Buffer(kLongStream));
        job[1].receive(0, 0, kLongStream);
        run_until(job, [&] { return arriving.bytes[0] == ahead.bytes[0]; });

        std::vector<std::pair<const Transfer*, const Transfer*>> pairs;
        Buffer put;
        for (const std::size_t size : {std::size_t{8}, 100 * kKiB}) {
            for (const bool synchronous : {false, true}) {
                pairs.emplace_back(&job[0].send(1, 1, noise(size, size), 0, synchronous),
                                   &job[1].receive(0, 1, size));
            }
            std::ranges::copy(windows[0].put(1, put.size(), noise(size, size)).bytes,
                              std::back_inserter(put));
        }
        run_until(job, [&] {
            return std::ranges::all_of(pairs, [](auto pair) { return pair.second->done; }) &&
                   windows[1].contents() == put;
        });
        EXPECT_FALSE(arriving.done);
        job.settle();
        for (const auto& [sent, received] : pairs)
            EXPECT_TRUE(sent->bytes == received->bytes);
        EXPECT_TRUE(arriving.done && arriving.bytes == ahead.bytes);
    }
}

TEST_P(Streams, OfPutsKeepTheirOrder) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 4 * kMiB});
    Buffer expected(4 * kMiB);
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    // They end at the same place, which a put that is overtaken would write last.
    for (const std::size_t size : {4 * kMiB, 900 * kKiB, 20 * kKiB, std::size_t{8}}) {
        const std::size_t offset = expected.size() - size;
        copy_bytes(windows[0].put(1, offset, noise(size, size)).bytes, &expected.at(offset));
        job[0].engine.progress();
    }
    windows[0]->unlock(1);
    EXPECT_TRUE(windows[1].contents() == expected);
}

TEST_P(Streams, OfPutsAndGetsLetShortMessagesPass) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 4 * kWindow});
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    for (const std::uint32_t from : {0U, 1U}) {
        const Transfer& access = from == 0 ? windows[0].put(1, 0, noise(4 * kWindow, 7))
                                           : windows[0].get(1, 0, 4 * kWindow);
        run_until(job, [&] {
            return std::ranges::equal(ConstBytes(access.bytes).first(8),
                                      windows[1].memory().first(8));
        });
        for (const std::size_t size : {std::size_t{8}, 100 * kKiB}) {
            const Transfer& receive = job[1 - from].receive(kAny, 0, size);
            job[from].send(1 - from, 0, noise(size, size));
            run_until(job, [&] { return receive.done; });
            EXPECT_TRUE(receive.bytes == noise(size, size));
        }
        EXPECT_FALSE(windows[1].contents() == access.bytes);
        windows[0]->flush(1, false);
        EXPECT_TRUE(windows[1].contents() == access.bytes);
    }
}

TEST_P(Streams, ThatNeverStopComingDoNotStarveALongOne) {
    Job job(2, settings);
    job[0].send(1, 0, Buffer(2 * kMiB));
    const Transfer& arriving = job[1].receive(0, 0, 2 * kMiB);
    std::deque<const Transfer*> pending;
    run_until(job, [&] {
        std::erase_if(pending, [](const Transfer* send) { return send->done; });
        while (pending.size() < 32) {
            pending.push_back(&job[0].send(1, 1, Buffer(20 * kKiB)));
            job[1].receive(0, 1, 20 * kKiB);
        }
        return arriving.done;
    });
}

// A late receive takes over a long eager message, which may be anywhere among the nested streams.
TEST_P(Streams, OfRandomSizesArriveWholeWithLateReceives) {
    settings.eager_limit = 2 * kMiB;
    Job job(2, settings);
    std::vector<const Transfer*> sent;
    std::vector<const Transfer*> received;
    for (std::int32_t step = 0; received.size() < 150; ++step) {
        if (sent.size() < 150 && network.random() % 3 == 0) {
            const std::size_t size = 8 * (network.random() % (2048U << 2 * (network.random() % 5)));
            sent.push_back(&job[0].send(1, 0, noise(size, size), step % 4 == 0 ? 8 : 0));
        }
        if (received.size() < sent.size() && network.random() % 3 == 0)
            received.push_back(&job[1].receive(0, 0, sent[received.size()]->bytes.size()));
        job[network.random() % 2].engine.progress();
    }
    job.settle();
    EXPECT_TRUE(std::ranges::equal(sent, received, {}, &Transfer::bytes, &Transfer::bytes));
    EXPECT_TRUE(job.shut_down());
}

INSTANTIATE_TEST_SUITE_P(Links, Streams, testing::Range(0U, 4U));

} // namespace
} // namespace mpisecure
