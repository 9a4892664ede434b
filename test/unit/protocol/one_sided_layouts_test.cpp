// One-sided operations with derived datatypes, on another rank's window and on their own.
#include "simulated_window.h"

namespace mpisecure {
namespace {

class OneSidedLayouts : public testing::TestWithParam<unsigned> {
  protected:
    OneSidedLayouts() { network.full_one_in = GetParam() % 2 * 5; }

    Network network{GetParam()};
};

// One side of an access: random runs, or else one block.
struct RandomSide {
    RandomSide(Process& process, std::mt19937& random, std::size_t size)
        : transfer(process.make(noise(4 * size, random()))), data{transfer.bytes.data(), size,
                                                                  nullptr} {
        constexpr std::array<std::size_t, 4> kLongestBlocks = {0, 3, 300, 200 * kKiB};
        const std::size_t longest = kLongestBlocks.at(random() % kLongestBlocks.size());
        transfer.runs =
            longest == 0 ? std::vector{rma::run_of(0, size)} : random_runs(random, size, longest);
        offsets = offsets_of(transfer.runs);
        data.layout = longest == 0 ? nullptr : &transfer;
        transfer.layouts_held = longest == 0 ? 0 : 1;
    }

    [[nodiscard]] Buffer gather(const Buffer& from) const {
        Buffer packed;
        for (const std::uint64_t offset : offsets)
            packed.push_back(from[offset]);
        return packed;
    }
    void scatter(const Buffer& packed, Buffer& to) const {
        for (std::size_t at = 0; at < packed.size(); ++at)
            to[offsets[at]] = packed[at];
    }

    Transfer& transfer;
    Data data;
    std::vector<std::uint64_t> offsets;
};

TEST_P(OneSidedLayouts, OnEverySideAgreeWithAModel) {
    constexpr std::size_t kLargest = 144 * kKiB;
    Job job(2, default_settings());
    SimulatedWindows windows(job, {.size = 4 * kLargest});
    for (std::uint32_t step = 0; step < 60; ++step) {
        const std::uint32_t rank = step % 3 == 0 ? 0 : 1;
        const auto action = static_cast<mpisecure_action>(step % MPISECURE_COMPARE_SWAP);
        const std::uint32_t element =
            rma::is_atomic(action) ? std::array{1U, 6U, 8U, 16U}.at(step % 4) : 0;
        const std::size_t units =
            1 + network.random() % (kLargest / 48 >> network.random() % 3 * 3);
        const std::size_t size = 48 * units;
        // A fetch goes on where its operand ends.
        const std::size_t operand_size = action == MPISECURE_FETCH_ACCUMULATE && step % 2 == 0
                                             ? 48 * (1 + network.random() % units)
                                             : rma::operand_size(action, size);
        const RandomSide target(job[0], network.random, size);
        const RandomSide operand(job[0], network.random, operand_size);
        const RandomSide result(job[0], network.random, rma::has_result(action) ? size : 0);

        Buffer memory = windows[rank].contents();
        Buffer elements = target.gather(memory);
        Buffer fetched = result.transfer.bytes;
        if (rma::has_result(action))
            result.scatter(elements, fetched);
        const Buffer packed = operand.gather(operand.transfer.bytes);
        const bool adds = element != 0 && step % 7 != 0;
        adds ? add_elements(packed.data(), Bytes(elements).first(operand_size), element)
             : copy_bytes(packed, elements.data());
        target.scatter(elements, memory);

        rma::Access access = SimulatedWindow::describe(action, rank, 0, 4 * size, element);
        access.effect.operation = adds ? kAddition : std::uint8_t{MPISECURE_REPLACE};
        access.target = {nullptr, size, target.data.layout};
        access.operand = operand.data;
        access.result = result.data;
        windows[0]->lock(rank, MPISECURE_EXCLUSIVE);
        windows[0].issue(access);
        windows[0]->unlock(rank);
        ASSERT_TRUE(windows[rank].contents() == memory) << step;
        ASSERT_TRUE(result.transfer.bytes == fetched) << step;
        for (const RandomSide* side : {&target, &operand, &result})
            ASSERT_EQ(side->transfer.layouts_held, 0) << step;
    }
}

// A stream's result has its place at once, and a short piece's only when it comes.
TEST_P(OneSidedLayouts, ThatMixShortAndStreamedPiecesKeepTheirOrder) {
    Job job(2, default_settings());
    SimulatedWindows windows(job, {.size = 400 * kKiB});
    Transfer& target = job[0].make({});
    target.runs = {{0, 8, 100, 16},
                   rma::run_of(10 * kKiB, 150 * kKiB),
                   {5000, 4, 10, 8},
                   rma::run_of(200 * kKiB, 150 * kKiB)};
    target.layouts_held = 1;
    Buffer expected;
    for (const std::uint64_t offset : offsets_of(target.runs))
        expected.push_back(windows[1].memory()[offset]);
    Transfer& result = job[0].make(Buffer(expected.size()));
    rma::Access access = SimulatedWindow::describe(MPISECURE_GET, 1, 0, 400 * kKiB);
    access.target = {nullptr, expected.size(), &target};
    access.result = result.data();
    windows[0]->lock(1, MPISECURE_SHARED);
    windows[0].issue(access);
    windows[0]->unlock(1);
    EXPECT_TRUE(result.bytes == expected);
    EXPECT_LT(job[1].engine.counters().active_sends, 10U) << "the long runs are streamed";
}

INSTANTIATE_TEST_SUITE_P(Links, OneSidedLayouts, testing::Range(0U, 4U));

} // namespace
} // namespace mpisecure
