// Locks and the other epochs of a window, between engines.
#include "simulated_window.h"

namespace mpisecure {
namespace {

class Epochs : public testing::TestWithParam<unsigned> {
  protected:
    Epochs() { network.full_one_in = GetParam() % 2 * 5; }

    // A request for a lock leaves only when something needs it.
    static void hold(SimulatedWindow& origin, std::uint32_t rank, mpisecure_lock kind) {
        origin->lock(rank, kind);
        origin->flush(rank, false);
    }

    // The target overwrites its memory as soon as it learns that the epoch has ended.
    template <class Begin, class End, class HasEnded>
    void expect_whole_get(Begin begin, End end, HasEnded has_ended) {
        network.transports.clear();
        Job job(2, default_settings());
        SimulatedWindows windows(job, {.size = 2 * kWindow});
        const Buffer before = windows[1].contents();
        begin(windows);
        bool overwritten = false;
        windows[0].after_each_round = [&] {
            if (has_ended(*windows[1].state().memory.control) && !std::exchange(overwritten, true))
                std::ranges::fill(windows[1].memory(), 0);
        };
        const Transfer& result = windows[0].get(1, 0, before.size());
        end(windows);
        EXPECT_TRUE(result.bytes == before);
        job.settle();
        EXPECT_TRUE(has_ended(*windows[1].state().memory.control));
    }

    // While `waiter` waits, `origin` always has some gets under way, until it has made too many.
    void keep_getting(SimulatedWindow& waiter, SimulatedWindow& origin, std::uint32_t rank,
                      std::size_t size) {
        later_gets = 0;
        waiter.after_each_round = [=, this, &origin] {
            const rma::Target& target = *origin.state().targets[rank];
            if (later_gets < kMostLaterGets && (size < kKiB || target.operations < 3)) {
                origin.get(rank, 0, size);
                ++later_gets;
            }
        };
        for (int get = 0; get < 3; ++get)
            waiter.after_each_round();
    }

    static constexpr int kMostLaterGets = 40;
    int later_gets = 0;
    Network network{GetParam()};
};

TEST_P(Epochs, WhatFollowsAnUngrantedLockIsDeferredUpToALimitAndReplayedInOrder) {
    Job job(3, default_settings());
    SimulatedWindows windows(job, {.size = 100 * kKiB});
    for (const std::size_t size : {std::size_t{8}, kKiB, rma::kLongestInline, 100 * kKiB}) {
        const Buffer before = windows[1].contents();
        Buffer expected = noise(size, size);
        hold(windows[2], 1, MPISECURE_EXCLUSIVE);
        windows[0].when_stuck = [&] {
            EXPECT_TRUE(windows[1].contents() == before) << size;
            const auto& waiters = windows[1].state().waiters;
            EXPECT_EQ(waiters.size(), 1U);
            for (const rma::Waiter& waiter : waiters) {
                EXPECT_LE(waiter.frames.size(), rma::kMostBehindLock + frame::size_of<rma::Sync>());
                EXPECT_TRUE(size > rma::kLongestInline ||
                            waiter.frames.size() > rma::kMostBehindLock / 2)
                    << size;
            }
            windows[2].put(1, 0, noise(size, size));
            windows[2]->unlock(1);
        };
        windows[0]->lock(1, MPISECURE_EXCLUSIVE);
        for (std::size_t sent = 0; sent < 2 * rma::kMostBehindLock; sent += size)
            add_elements(windows[0].put(1, 0, noise(size, sent), 8).bytes.data(), expected, 8);
        const Transfer& result = windows[0].get(1, 0, size);
        windows[0]->unlock(1);
        EXPECT_FALSE(windows[0].when_stuck) << size;
        EXPECT_TRUE(result.bytes == expected) << size;
    }
}

TEST_P(Epochs, AWholeEpochMayWaitBehindALockAndNeedsNoSecondRecord) {
    Job job(2, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    windows[1]->lock(1, MPISECURE_EXCLUSIVE);
    windows[0].when_stuck = [&] {
        copy_bytes(noise(8, 1), windows[1].memory().data());
        windows[1]->unlock(1);
    };
    windows[0]->lock(1, MPISECURE_SHARED);
    const Transfer& result = windows[0].get(1, 0, 8);
    windows[0].put(1, 0, noise(8, 2));
    windows[0]->unlock(1);
    EXPECT_EQ(result.bytes, noise(8, 1));
    EXPECT_EQ(windows[1].contents(), noise(8, 2));
    EXPECT_EQ(job[0].engine.counters().records_sealed, 1U);
    EXPECT_FALSE(is_held(windows[1].state().memory.control->lock));
}

TEST_P(Epochs, WaitersAreAdmittedInTurnButLockAllPassesThem) {
    Job job(5, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    windows[0]->lock(0, MPISECURE_SHARED);
    std::vector<const Transfer*> results;
    for (const std::uint32_t rank : {1U, 2U, 3U, 4U}) {
        windows[rank]->lock(rank == 4 ? rma::Window::kAllRanks : 0,
                            rank % 2 == 1 ? MPISECURE_EXCLUSIVE : MPISECURE_SHARED);
        results.push_back(&windows[rank].get(0, 0, 8, true));
        job.settle();
    }
    auto served = [&] {
        job.settle();
        std::string ranks;
        for (std::size_t at = 0; at < results.size(); ++at)
            ranks += results[at]->done ? concat(at + 1) : "";
        return ranks;
    };
    windows[0]->unlock(0);
    EXPECT_EQ(served(), "4");
    windows[4]->unlock(rma::Window::kAllRanks);
    EXPECT_EQ(served(), "14");
    windows[1]->unlock(0);
    EXPECT_EQ(served(), "124");
    windows[2]->unlock(0);
    EXPECT_EQ(served(), "1234");
}

TEST_P(Epochs, LockAllIsAdmittedAheadOfAWriterThatWaits) {
    Job job(3, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    windows[0]->lock(0, MPISECURE_EXCLUSIVE);
    windows[1]->lock(0, MPISECURE_EXCLUSIVE);
    const Transfer& writer = windows[1].get(0, 0, 8, true);
    job.settle();
    windows[2]->lock(rma::Window::kAllRanks, MPISECURE_SHARED);
    const Transfer& reader = windows[2].get(0, 0, 8, true);
    job.settle();
    EXPECT_FALSE(reader.done);
    windows[0]->unlock(0);
    job.settle();
    EXPECT_TRUE(reader.done && !writer.done);
}

TEST_P(Epochs, LockAllPassesAWriterOnlyOnce) {
    Job job(4, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    auto read_all = [&](std::uint32_t rank) -> const Transfer& {
        windows[rank]->lock(rma::Window::kAllRanks, MPISECURE_SHARED);
        const Transfer& result = windows[rank].get(0, 0, 8, true);
        job.settle();
        return result;
    };
    EXPECT_TRUE(read_all(1).done);
    windows[3]->lock(0, MPISECURE_EXCLUSIVE);
    const Transfer& writer = windows[3].get(0, 0, 8, true);
    job.settle();
    EXPECT_TRUE(read_all(2).done);
    windows[1]->unlock(rma::Window::kAllRanks);
    const Transfer& again = read_all(1);
    windows[2]->unlock(rma::Window::kAllRanks);
    job.settle();
    EXPECT_TRUE(writer.done && !again.done);
}

TEST_P(Epochs, AFlushTakesThatRanksShareOfLockAll) {
    Job job(2, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    windows[0]->lock(rma::Window::kAllRanks, MPISECURE_SHARED);
    job.settle();
    EXPECT_FALSE(is_held(windows[1].state().memory.control->lock));
    windows[0]->flush(1, false);
    EXPECT_TRUE(is_held(windows[1].state().memory.control->lock));
}

TEST_P(Epochs, ALockIsHeldBeforeTheNextIsAskedFor) {
    Job job(3, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    windows[1]->lock(1, MPISECURE_EXCLUSIVE);
    windows[0]->lock(1, MPISECURE_EXCLUSIVE);
    windows[0].when_stuck = [&] {
        EXPECT_FALSE(is_held(windows[2].state().memory.control->lock));
        windows[1]->unlock(1);
    };
    hold(windows[0], 2, MPISECURE_EXCLUSIVE);
    EXPECT_FALSE(windows[0].when_stuck);
}

TEST_P(Epochs, AStreamedGetIsWholeBeforeItsUnlockTakesEffect) {
    expect_whole_get([](SimulatedWindows& windows) { hold(windows[0], 1, MPISECURE_SHARED); },
                     [](SimulatedWindows& windows) { windows[0]->unlock(1); },
                     [](rma::Control& control) { return !is_held(control.lock); });
}

TEST_P(Epochs, AStreamedGetIsWholeBeforeItsCompleteTakesEffect) {
    expect_whole_get(
        [](SimulatedWindows& windows) {
            windows[1]->post(std::array{0U}, true);
            windows[0]->start(std::array{1U}, true);
        },
        [](SimulatedWindows& windows) { windows[0]->complete(); },
        [](const rma::Control& control) { return control.completes != 0; });
}

TEST_P(Epochs, AStreamedGetIsWholeBeforeItsFenceTakesEffect) {
    auto fence = [](SimulatedWindows& windows) {
        windows[0].when_stuck = [&] { windows[1]->fence(true); };
        windows[0]->fence(true);
    };
    expect_whole_get(fence, fence, [](const rma::Control& control) { return control.fences == 2; });
}

TEST_P(Epochs, AStartWaitsForItsPostAndAWaitForEveryComplete) {
    Job job(3, default_settings());
    SimulatedWindows windows(job, {.size = 200 * kKiB});
    windows[0].when_stuck = [&] { windows[1]->post(std::array{0U, 2U}, true); };
    for (const std::uint32_t rank : {0U, 2U}) {
        windows[rank]->start(std::array{1U}, true);
        ASSERT_FALSE(windows[rank].when_stuck);
        windows[rank].put(1, 50 * kKiB * rank, noise(100 * kKiB, rank));
        job.settle();
        EXPECT_FALSE(windows[1]->test(false));
        windows[rank]->complete();
    }
    EXPECT_TRUE(windows[1]->test(true));
    EXPECT_TRUE(windows[1].contents() == joined({noise(100 * kKiB, 0), noise(100 * kKiB, 2)}));
}

TEST_P(Epochs, ClosingWaitsForAnUnlockThatNothingAnswers) {
    Job job(2, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    hold(windows[0], 1, MPISECURE_SHARED);
    job[1].polled_by.reset();
    windows[0]->unlock(1);
    windows[0].when_stuck = [&] { job[1].polled_by = Caller::program; };
    windows[0]->close();
    EXPECT_FALSE(is_held(windows[1].state().memory.control->lock));
}

TEST_P(Epochs, AFlushDoesNotWaitForLaterOperations) {
    for (const bool is_local : {false, true})
        for (const std::size_t size : {std::size_t{8}, kMiB}) {
            network.transports.clear();
            Job job(2, default_settings());
            SimulatedWindows windows(job, {.size = kMiB});
            hold(windows[0], 1, MPISECURE_SHARED);
            keep_getting(windows[0], windows[0], 1, size);
            const Transfer& result = windows[0].get(1, 0, size);
            windows[0]->flush(1, is_local);
            EXPECT_LT(later_gets, kMostLaterGets) << size;
            EXPECT_TRUE(result.bytes == copy_of(windows[1].memory().first(size))) << size;
            windows[0].after_each_round = nullptr;
            windows[0]->unlock(1);
        }
}

TEST_P(Epochs, AnUnlockDoesNotWaitForTheAnswersToLaterGets) {
    Job job(2, default_settings());
    SimulatedWindows windows(job, {.size = 2 * kWindow});
    hold(windows[1], 0, MPISECURE_SHARED);
    keep_getting(windows[0], windows[1], 0, 2 * kWindow);
    windows[0]->lock(1, MPISECURE_SHARED);
    windows[0].put(1, 0, noise(8, 1));
    windows[0]->unlock(1);
    EXPECT_LT(later_gets, kMostLaterGets);
    EXPECT_EQ(copy_of(windows[1].memory().first(8)), noise(8, 1));
    windows[1]->unlock(0);
}

TEST_P(Epochs, ACallOutOfItsEpochFailsAndDoesNoHarm) {
    Job job(3, default_settings());
    SimulatedWindows windows(job, {.size = 8});
    SimulatedWindow& window = windows[0];
    EXPECT_THROW(window.put(1, 0, Buffer(8)), rma::OutOfEpoch);
    window->lock(1, MPISECURE_SHARED);
    EXPECT_THROW(window.put(2, 0, Buffer(8)), rma::OutOfEpoch);
    EXPECT_THROW(window->lock(1, MPISECURE_SHARED), rma::OutOfEpoch);
    EXPECT_THROW(window->lock(rma::Window::kAllRanks, MPISECURE_SHARED), rma::OutOfEpoch);
    EXPECT_THROW(window->unlock(2), rma::OutOfEpoch);
    EXPECT_THROW(window->flush(2, false), rma::OutOfEpoch);
    EXPECT_THROW(window->fence(true), rma::OutOfEpoch);
    EXPECT_THROW(window->start(std::array{1U}, false), rma::OutOfEpoch);
    EXPECT_THROW(window->complete(), rma::OutOfEpoch);
    EXPECT_THROW(window->test(false), rma::OutOfEpoch);
    EXPECT_THROW(window->close(), rma::OutOfEpoch);
    window.put(1, 0, noise(8, 1));
    window->unlock(1);
    EXPECT_EQ(windows[1].contents(), noise(8, 1));
}

INSTANTIATE_TEST_SUITE_P(Links, Epochs, testing::Range(0U, 2U));

} // namespace
} // namespace mpisecure
