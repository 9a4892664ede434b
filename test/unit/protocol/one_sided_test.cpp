// Puts, gets and accumulates between engines.
#include "simulated_window.h"

namespace mpisecure {
namespace {

// With helper threads or without, and on a link that is full at times or never.
class OneSided : public testing::TestWithParam<unsigned> {
  protected:
    OneSided() {
        network.full_one_in = GetParam() % 2 * 5;
        settings.helper_threads = GetParam() / 2 * 2;
    }

    static std::uint64_t records_from(Process& process) {
        return process.engine.counters().records_sealed;
    }

    Network network{GetParam()};
    Settings settings = default_settings();
};

TEST_P(OneSided, SmallOperationsShareARecordAndAFlushIsAnsweredOnce) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 2 * kKiB});
    Buffer expected = windows[1].contents();
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    for (std::size_t at = 0; at < expected.size(); at += 8) {
        if (at % 16 == 0)
            copy_bytes(windows[0].put(1, at, noise(8, at)).bytes, &expected[at]);
        else
            add_elements(windows[0].put(1, at, noise(8, at), 8).bytes.data(), {&expected[at], 8},
                         8);
    }
    windows[0]->flush(1, false);
    EXPECT_EQ(windows[1].contents(), expected);
    windows[0]->flush(1, false); // which has nothing to confirm
    job.settle();
    EXPECT_EQ(records_from(job[0]), 1U);
    EXPECT_EQ(records_from(job[1]), 1U);
    EXPECT_EQ(job[1].engine.counters().bytes_sealed, frame::size_of<rma::Sync>());
}

TEST_P(OneSided, LikeOperationsShareAHeaderAndAReply) {
    constexpr std::size_t kWords = 600; // more than one frame can repeat
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 8 * kWords});
    auto place_of = [](std::size_t word) { return word * 7 % kWords * 8; }; // up and down
    windows[0]->lock(1, MPISECURE_SHARED);
    for (std::size_t word = 0; word < kWords; ++word)
        windows[0].put(1, place_of(word), noise(8, word));
    windows[0]->flush(1, false);
    EXPECT_LT(job[0].engine.counters().bytes_sealed, 13 * kWords);
    std::vector<const Transfer*> results(kWords);
    for (std::size_t word = 0; word < kWords; ++word)
        results[word] = &windows[0].get(1, place_of(word), 8);
    windows[0]->unlock(1);
    EXPECT_LT(job[1].engine.counters().bytes_sealed, 9 * kWords);
    for (std::size_t word = 0; word < kWords; ++word)
        EXPECT_EQ(results[word]->bytes, noise(8, word)) << word;
}

TEST_P(OneSided, ALongFetchDoesNotSeeTheAccumulateThatFollowsIt) {
    constexpr std::size_t kSize = 300 * kKiB;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = kSize});
    const Buffer before = windows[1].contents();
    Transfer& result = job[0].make(Buffer(kSize));
    rma::Access fetch = SimulatedWindow::describe(MPISECURE_FETCH, 1, 0, kSize, 8);
    fetch.result = result.data();
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    windows[0].issue(fetch);
    windows[0].put(1, kSize - 8, noise(8, 1), 8);
    windows[0]->unlock(1);
    EXPECT_TRUE(result.bytes == before && windows[1].contents() != before);
}

TEST_P(OneSided, LockGetAndUnlockAreOneRecordEachWay) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 4 * kKiB});
    for (const mpisecure_lock kind : {MPISECURE_SHARED, MPISECURE_EXCLUSIVE}) {
        const std::uint64_t before = records_from(job[0]);
        windows[0]->lock(1, kind);
        const Transfer& result = windows[0].get(1, 0, 4 * kKiB);
        windows[0]->unlock(1);
        EXPECT_TRUE(result.bytes == windows[1].contents());
        job.settle();
        EXPECT_EQ(records_from(job[0]), before + 1);
        EXPECT_EQ(records_from(job[1]), before + 1);
        EXPECT_FALSE(is_held(windows[1].state().memory.control->lock));
    }
}

TEST_P(OneSided, AreDoneOnBothSidesOfEachThreshold) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 64 * kKiB + 4, .margin = 8});
    Buffer expected = windows[1].with_margins();
    for (const std::size_t edge : {std::size_t{1}, kKiB, frame::kMaxInlineSize, rma::kLongestInline,
                                   rma::kMostBehindLock, 64 * kKiB}) {
        for (const std::size_t size : {edge - 1, edge, edge + 1}) {
            const Bytes place = Bytes(expected).subspan(8 + 3, size);
            windows[0]->lock(1, MPISECURE_EXCLUSIVE);
            copy_bytes(windows[0].put(1, 3, noise(size, size)).bytes, place.data());
            add_elements(windows[0].put(1, 3, noise(size, 1), 1).bytes.data(), place, 1);
            const Transfer& result = windows[0].get(1, 3, size, true);
            windows[0]->unlock(1);
            ASSERT_TRUE(result.done && result.bytes == copy_of(place)) << size;
            ASSERT_TRUE(windows[1].with_margins() == expected) << size;
        }
    }
}

TEST_P(OneSided, FetchAndAddWorksAtAnyAddressAndMayReplaceItsOperand) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 2 * kMaxElementSize});
    for (std::uint32_t way = 0; way < 32; ++way) {
        const std::uint32_t rank = way % 2;
        const std::size_t offset = way / 2 % 4;
        const std::uint32_t size = std::array{4U, 8U, 12U, 64U}.at(way / 8);
        Buffer expected = windows[rank].contents();
        const Bytes element = Bytes(expected).subspan(offset, size);
        const Buffer before = copy_of(element);
        Transfer& both = job[0].make(noise(size, way));
        add_elements(both.bytes.data(), element, size);
        rma::Access access =
            SimulatedWindow::describe(MPISECURE_FETCH_ACCUMULATE, rank, offset, size, size);
        access.operand = access.result = both.data();
        windows[0]->lock(rank, MPISECURE_SHARED);
        windows[0].issue(access);
        windows[0]->unlock(rank);
        EXPECT_EQ(both.bytes, before) << way;
        EXPECT_EQ(windows[rank].contents(), expected) << way;
    }
}

TEST_P(OneSided, CompareAndSwapReplacesOnlyWhatItExpects) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 8});
    windows[0]->lock(rma::Window::kAllRanks, MPISECURE_SHARED);
    for (std::uint32_t way = 0; way < 8; ++way) {
        const std::uint32_t rank = way % 2;
        const bool matches = (way & 2) != 0;
        const Buffer before = windows[rank].contents();
        Buffer expected = before;
        expected.back() ^= matches ? 0 : 1;
        Transfer& result = job[0].make(Buffer(8));
        rma::Access access = SimulatedWindow::describe(MPISECURE_COMPARE_SWAP, rank, 0, 8, 8);
        access.effect.operation = MPISECURE_REPLACE;
        access.operand = job[0].make(noise(8, way)).data();
        access.result = result.data();
        access.expected = expected.data();
        windows[0].issue(access, way < 4 ? Completion{} : result.completion());
        windows[0]->flush(rank, false);
        EXPECT_EQ(result.bytes, before) << way;
        EXPECT_EQ(windows[rank].contents(), matches ? noise(8, way) : before) << way;
    }
}

TEST_P(OneSided, TheProgressThreadServesEverythingAndKeepsNothing) {
    Job job(3, settings);
    SimulatedWindows windows(job, {.size = kMiB});
    job[1].polled_by = Caller::thread;
    for (const std::size_t size : {std::size_t{8}, 10 * kKiB, kMiB}) {
        // The second lock is granted only when the first is released.
        windows[2]->lock(1, MPISECURE_EXCLUSIVE);
        Buffer expected = windows[2].put(1, 0, noise(size, size)).bytes;
        windows[2]->flush(1, false);
        windows[0].when_stuck = [&] { windows[2]->unlock(1); };
        windows[0]->lock(1, MPISECURE_SHARED);
        add_elements(windows[0].put(1, 0, noise(size, 1), 8).bytes.data(), expected, 8);
        Transfer& fetched = job[0].make(Buffer(size));
        rma::Access fetch = SimulatedWindow::describe(MPISECURE_FETCH, 1, 0, size, 8);
        fetch.result = fetched.data();
        windows[0].issue(fetch);
        const Transfer& got = windows[0].get(1, 0, size);
        windows[0]->unlock(1);
        EXPECT_TRUE(fetched.bytes == expected && got.bytes == expected) << size;
        job.settle();
        EXPECT_FALSE(job[1].engine.has_unreported_sends() || job[1].engine.has_transfers() ||
                     job[1].engine.has_gathered());
        EXPECT_TRUE(windows[1].state().waiters.empty());
    }
    EXPECT_FALSE(job[1].engine.progress()) << "nothing was left for the program";
}

TEST_P(OneSided, LongAccumulatesAreWholeThoughRecordsSplitTheirElements) {
    settings.record_size = 4099;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 600 * kKiB + 1});
    Buffer expected = windows[1].contents();
    windows[0]->lock(1, MPISECURE_SHARED);
    for (const std::uint32_t element : {2U, 8U, 12U, 64U}) {
        const std::size_t offset = element == 8 ? 0 : 1;
        const Transfer& operand = windows[0].put(1, offset, noise(600 * kKiB, element), element);
        add_elements(operand.bytes.data(), Bytes(expected).subspan(offset, 600 * kKiB), element);
    }
    windows[0]->unlock(1);
    EXPECT_TRUE(windows[1].contents() == expected);
    EXPECT_GT(records_from(job[0]), 4 * (600 * kKiB / settings.record_size));
    EXPECT_EQ(job[1].helpers_made != 0, settings.helper_threads != 0U);
}

TEST_P(OneSided, ADamagedRecordAndAllThatFollowsNeverTouchAWindow) {
    settings.record_size = 32 * kKiB;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 2 * kMiB});
    const Buffer before = windows[1].contents();
    std::size_t sound = 0;
    network.tap = [&, long_ones = 0](Buffer& record) mutable {
        if (record.size() < kKiB)
            return;
        if (++long_ones < 4)
            sound += record.size();
        else if (long_ones == 4)
            record[0] ^= 1;
    };
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    const Transfer& put = windows[0].put(1, 0, noise(2 * kMiB, 1));
    EXPECT_TRUE(fails_with({"authentication"}, [&] { job.settle(); }));
    const std::size_t written = sound - kKiB; // at least, whatever headers and tags take
    EXPECT_TRUE(std::ranges::equal(windows[1].memory().first(written),
                                   ConstBytes(put.bytes).first(written)));
    EXPECT_TRUE(
        std::ranges::equal(windows[1].memory().subspan(sound), ConstBytes(before).subspan(sound)));
}

TEST_P(OneSided, ATargetIsAskedForOnlySoManyResultsAtOnce) {
    constexpr std::size_t kMostHeld = 768 * kKiB;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = rma::kLongestInline});
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    for (const std::size_t size : {std::size_t{1}, rma::kLongestInline}) {
        const std::size_t most = kMostHeld / std::max<std::size_t>(size, 64);
        const std::uint64_t before = job[1].engine.counters().active_sends;
        std::uint64_t asked = 0;
        job[1].polled_by.reset();
        windows[0].when_stuck = [&] {
            std::swap(job[0].polled_by, job[1].polled_by);
            job.settle();
            asked = job[1].engine.counters().active_sends - before;
            job[0].polled_by = Caller::program;
        };
        std::vector<const Transfer*> results(2 * most);
        for (const Transfer*& result : results)
            result = &windows[0].get(1, 0, size);
        windows[0]->flush(1, false);
        EXPECT_TRUE(asked > most / 2 && asked <= most) << asked;
        for (const Transfer* result : results)
            ASSERT_TRUE(result->bytes == copy_of(windows[1].memory().first(size)));
    }
}

TEST_P(OneSided, AnOriginWaitsRatherThanQueueWithoutEnd) {
    constexpr std::size_t kMostUnsent = 1024;
    constexpr std::size_t kSize = 4 * kKiB;
    constexpr std::size_t kMostTaken = (kWindow + kMiB) / kSize + kMostUnsent;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = kSize});
    job[1].polled_by.reset();
    std::size_t issued = 0;
    windows[0].when_stuck = [&] {
        EXPECT_LE(issued, kMostTaken);
        EXPECT_EQ(windows[0].state().targets[1]->operations, kMostUnsent);
        job[1].polled_by = Caller::program;
    };
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    for (; issued < kMostTaken + 100; ++issued)
        windows[0].put(1, 0, Buffer(kSize, static_cast<Byte>(issued)));
    EXPECT_FALSE(windows[0].when_stuck);
    windows[0]->unlock(1);
    EXPECT_TRUE(windows[1].contents() == Buffer(kSize, static_cast<Byte>(issued - 1)));
}

TEST_P(OneSided, AnAccessBeyondTheWindowFailsAtItsOrigin) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 64});
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    for (const std::uint64_t offset : {std::uint64_t{57}, UINT64_MAX, UINT64_MAX / 2})
        EXPECT_THROW(windows[0].put(1, offset, Buffer(8)), rma::OutOfRange) << offset;
    windows[0]->flush(1, false);
    EXPECT_EQ(records_from(job[0]), 0U);
    EXPECT_NO_THROW(windows[0].put(1, 56, Buffer(8)));
}

TEST_P(OneSided, ADynamicWindowRefusesWhatIsNotAttachedAndGoesOn) {
    constexpr std::size_t kSize = 100 * kKiB;
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = kSize, .margin = 8, .is_dynamic = true});
    windows[0]->lock(rma::Window::kAllRanks, MPISECURE_SHARED);
    for (const std::uint32_t rank : {0U, 1U}) {
        const std::uint64_t base = rma::number_of(windows[rank].memory().data());
        const Buffer before = windows[rank].with_margins();
        windows[rank]->attach(base, kSize);
        for (const std::size_t size : {std::size_t{8}, kSize}) {
            // Its own window refuses at once, and another's at the flush.
            EXPECT_THROW(
                (windows[0].put(rank, base - 1, Buffer(size)), windows[0]->flush(rank, false)),
                rma::OutOfRange);
            const Transfer* result = nullptr;
            EXPECT_THROW(
                (result = &windows[0].get(rank, base - 1, size), windows[0]->flush(rank, false)),
                rma::OutOfRange);
            EXPECT_TRUE(rank == 0 || result->bytes == Buffer(size, 0xEE));
        }
        const Transfer& result = windows[0].get(rank, base, kSize);
        EXPECT_NO_THROW(windows[0]->flush(rank, false)) << rank;
        EXPECT_TRUE(result.bytes == windows[rank].contents() &&
                    windows[rank].with_margins() == before);
    }
}

TEST_P(OneSided, ARefusedGetWithARequestFailsInThatRequest) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.is_dynamic = true});
    windows[0]->lock(rma::Window::kAllRanks, MPISECURE_SHARED);
    const Transfer& request = windows[0].get(1, 4096, 8, true);
    job.settle();
    EXPECT_TRUE(request.done && request.status.outcome == MPISECURE_REFUSED);
    EXPECT_NO_THROW(windows[0]->flush(1, false));
    EXPECT_THROW(windows[0].get(0, 4096, 8, true), rma::OutOfRange); // its own bounds are at hand
}

TEST_P(OneSided, MemoryThatIsDetachedDuringALongPutIsLeftAlone) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 2 * kWindow, .is_dynamic = true});
    const std::uint64_t base = rma::number_of(windows[1].memory().data());
    windows[1]->attach(base, 2 * kWindow);
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    const Transfer& put = windows[0].put(1, base, noise(2 * kWindow, 1));
    while (!std::ranges::equal(windows[1].memory().first(8), ConstBytes(put.bytes).first(8)))
        ASSERT_TRUE(job.poll());
    windows[1]->detach(base);
    const Buffer detached = windows[1].contents();
    EXPECT_THROW(windows[0]->unlock(1), rma::OutOfRange);
    EXPECT_TRUE(windows[1].contents() == detached);
}

TEST_P(OneSided, ADetachWaitsForALongGetThatHasBegun) {
    Job job(2, settings);
    SimulatedWindows windows(job, {.size = 2 * kWindow, .is_dynamic = true});
    const std::uint64_t base = rma::number_of(windows[1].memory().data());
    const Buffer before = windows[1].contents();
    windows[1]->attach(base, 2 * kWindow);
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    const Transfer& get = windows[0].get(1, base, 2 * kWindow);
    while (!std::ranges::equal(ConstBytes(before).first(8), ConstBytes(get.bytes).first(8)))
        ASSERT_TRUE(job.poll());
    windows[1]->detach(base);
    std::ranges::fill(windows[1].memory(), 0);
    windows[0]->unlock(1);
    EXPECT_TRUE(get.bytes == before);
}

INSTANTIATE_TEST_SUITE_P(Links, OneSided, testing::Range(0U, 4U));

} // namespace
} // namespace mpisecure
