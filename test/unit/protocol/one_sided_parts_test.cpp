// Runs, bounds and the lock of a window, each by itself.
#include "simulated_window.h"

namespace mpisecure {
namespace {

class Runs : public testing::Test {
  protected:
    std::size_t below(std::size_t limit) { return network.random() % limit; }

    Network network{1};
};

TEST_F(Runs, ACursorVisitsEveryByteOnceInStepsOfAnySize) {
    for (int each = 0; each < 300; ++each) {
        const std::vector<rma::Run> runs = random_runs(network.random, 1 + below(1000), 20);
        std::vector<std::uint64_t> expected = offsets_of(runs);
        const std::uint64_t base = below(1000) - 500; // which may wrap
        for (std::uint64_t& offset : expected)
            offset += base;
        rma::RunCursor cursor(base, runs);
        std::vector<std::uint64_t> visited;
        while (visited.size() < expected.size()) {
            ASSERT_EQ(cursor.block().offset, expected[visited.size()]);
            const std::size_t most = 1 + below(60);
            const std::vector<std::uint64_t> step = offsets_of(std::array{cursor.take(most)});
            ASSERT_TRUE(!step.empty() && step.size() <= most);
            visited.insert(visited.end(), step.begin(), step.end());
        }
        ASSERT_EQ(visited, expected);
        ASSERT_TRUE(fails_with({"less data"}, [&] { cursor.take(1); }));
    }
}

TEST_F(Runs, ACursorGathersAndScattersExactlyItsBytes) {
    for (std::size_t each = 0; each < 300; ++each) {
        const std::size_t size = 1 + below(1000);
        const std::vector<rma::Run> runs = random_runs(network.random, size, 20);
        const Buffer source = noise(4 * size, each);
        Buffer packed(size);
        Buffer copy(source.size());
        rma::RunCursor from(rma::number_of(source.data()), runs);
        rma::RunCursor to(rma::number_of(copy.data()), runs);
        for (std::size_t at = 0, step = 0; at < size; at += step)
            from.gather({&packed[at], step = 1 + below(size - at)});
        for (std::size_t at = 0, step = 0; at < size; at += step)
            to.scatter({&packed[at], step = 1 + below(size - at)});

        Buffer expected_packed;
        Buffer expected_copy(source.size());
        for (const std::uint64_t offset : offsets_of(runs))
            expected_packed.push_back(expected_copy[offset] = source[offset]);
        ASSERT_EQ(packed, expected_packed);
        ASSERT_EQ(copy, expected_copy);
    }
}

TEST_F(Runs, AListHoldsWholeElementsAndSurvivesTheWire) {
    for (int each = 0; each < 100; ++each) {
        const std::size_t element = 1 + below(kMaxElementSize);
        const std::size_t total = element * (1 + below(40000 / element));
        const std::vector<rma::Run> runs =
            random_runs(network.random, total, std::size_t{1} << below(16));
        rma::RunCursor cursor(0, runs);
        rma::RunList sent;
        rma::RunList received;
        std::vector<std::uint64_t> visited;
        while (visited.size() < total) {
            const std::size_t most = std::min(total - visited.size(), rma::kLongestInline);
            const std::size_t size = sent.fill(cursor, most, element);
            ASSERT_TRUE(size != 0 && size <= most && size % element == 0);
            ASSERT_LT(sent.encoded_size() + rma::kLongestInline + frame::kMaxFixedSize,
                      rma::kMostBehindLock);
            Buffer wire(sent.encoded_size());
            Writer out(wire);
            sent.write(out);
            Reader in(wire);
            received.read(in, size);
            ASSERT_TRUE(out.spare().empty() && in.remaining() == 0);
            std::ranges::copy(offsets_of(received.runs()), std::back_inserter(visited));
        }
        ASSERT_TRUE(visited == offsets_of(runs)) << each;
    }
}

bool has_run(const rma::Bounds& bounds, const rma::Run& run) {
    return bounds.contain(std::span(&run, 1));
}

TEST(WindowBounds, EndExactlyAndNoSumWraps) {
    rma::Bounds bounds;
    EXPECT_FALSE(bounds.contain(0, 1));
    bounds.attach(0, 100);
    bounds.attach(UINT64_MAX - 100, 100);
    // Each follows a hit, since the region that was found last is tried first.
    for (const std::uint64_t hit : {std::uint64_t{0}, UINT64_MAX - 100}) {
        for (const rma::Run& run :
             std::initializer_list<rma::Run>{{0, 101, 1, 0},
                                             {100, 1, 1, 0},
                                             {8, UINT64_MAX, 1, 0},
                                             {UINT64_MAX - 8, 16, 1, 0},
                                             {0, 11, 10, 10},
                                             {89, 10, 10, -std::uint64_t{10}},
                                             {0, 1, 5, std::uint64_t{1} << 62},
                                             {0, 1, 3, std::uint64_t{1} << 63}}) {
            ASSERT_TRUE(bounds.contain(hit, 100));
            EXPECT_FALSE(has_run(bounds, run))
                << run.offset << ' ' << run.length << ' ' << run.stride;
        }
    }
    EXPECT_TRUE(has_run(bounds, {0, 10, 10, 10}));
    EXPECT_TRUE(has_run(bounds, {90, 10, 10, -std::uint64_t{10}}));
}

TEST(WindowBounds, JoinRegionsThatTouchOrOverlapAndForgetThoseDetached) {
    rma::Bounds bounds;
    bounds.attach(100, 100);
    bounds.attach(120, 10);
    bounds.attach(200, 50);
    bounds.attach(240, 60);
    bounds.attach(301, 9);
    EXPECT_TRUE(bounds.contain(100, 200));
    EXPECT_FALSE(bounds.contain(100, 202));
    EXPECT_TRUE(has_run(bounds, {291, 9, 2, 10})) << "a gap between blocks need not exist";
    bounds.detach(150); // where none begins
    EXPECT_TRUE(bounds.contain(150, 8));
    bounds.detach(100);
    EXPECT_FALSE(bounds.contain(150, 8));
    EXPECT_TRUE(bounds.contain(120, 10));
}

TEST_F(Runs, AreWithinRandomBoundsOnlyIfEveryByteIs) {
    rma::Bounds bounds;
    std::map<std::uint64_t, std::uint64_t> sizes;
    int inside = 0;
    for (int each = 0; each < 10000; ++each) {
        if (const std::uint64_t start = 10 * below(20); sizes.erase(start) != 0)
            bounds.detach(start);
        else
            bounds.attach(start, sizes[start] = 5 * below(10));
        const rma::Run run{below(220), 1 + below(20), 1 + below(4), below(80) - 40};
        const bool expected = std::ranges::all_of(offsets_of({&run, 1}), [&](std::uint64_t offset) {
            return std::ranges::any_of(
                sizes, [=](auto region) { return offset - region.first < region.second; });
        });
        ASSERT_EQ(has_run(bounds, run), expected) << each;
        inside += expected ? 1 : 0;
    }
    EXPECT_TRUE(inside > 1000 && inside < 9000) << inside;
}

TEST(WindowLocks, AreGrantedInTurnSoThatReadersCannotStarveAWriter) {
    rma::WindowLock lock{};
    const std::array requests = {lock.ask(false), lock.ask(false), lock.ask(true), lock.ask(false)};
    EXPECT_FALSE(lock.try_acquire(requests[1]));
    EXPECT_TRUE(lock.try_acquire(requests[0]) && lock.try_acquire(requests[1]));
    for (int reader = 0; reader < 2; ++reader) {
        EXPECT_FALSE(lock.try_acquire(requests[2]) || lock.try_acquire(requests[3]));
        lock.release();
    }
    EXPECT_FALSE(is_held(lock) || lock.try_acquire(requests[3]));
    EXPECT_TRUE(lock.try_acquire(requests[2]) && is_held(lock));
    EXPECT_FALSE(lock.try_acquire(requests[3]));
    lock.release();
    EXPECT_TRUE(lock.try_acquire(requests[3]));
}

TEST(WindowLocks, OutOfTurnPassAWriterThatWaitsButNotOneThatHolds) {
    rma::WindowLock lock{};
    const rma::WindowLock::Request writer = lock.ask(true);
    EXPECT_TRUE(lock.try_acquire(lock.ask_late(0)));
    EXPECT_FALSE(lock.try_acquire(writer));
    lock.release();
    EXPECT_TRUE(lock.try_acquire(writer)) << "it has kept its turn";
    EXPECT_FALSE(lock.try_acquire(lock.ask_late(0)));
}

} // namespace
} // namespace mpisecure
