// What an engine does while its program is away. ThreadSanitizer sees more here than the checks do.
#include "runtime/progress_thread.h"
#include "simulated_window.h"

namespace mpisecure {
namespace {

// Both ranks are away at once, since they share the simulated network.
class Away : public testing::Test, ProgressThread::Work {
  protected:
    // The thread calls this object, so it must end before any destructor begins.
    void TearDown() override { thread.stop(); }

    template <class Call>
    auto in_mpi(Call call) {
        if (!lock.try_enter())
            lock.wait();
        const auto result = call();
        if (job[0].engine.take_unsent())
            thread.note_unsent();
        lock.leave();
        return result;
    }
    // It makes no progress.
    template <class Condition>
    void compute_until(Condition condition) {
        while (!in_mpi(condition))
            std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    void settle_while_away(Caller caller = Caller::thread) {
        job[1].polled_by = caller;
        job.settle();
        job[1].polled_by = Caller::program;
    }

    Network network{1};
    Job job{2, default_settings()};
    EngineLock lock;
    ProgressThread thread{lock, *this, true};

  private:
    bool work_while_away() noexcept override {
        bool happened = false;
        for (Process& process : job.processes) {
            process.engine.set_caller(Caller::thread);
            happened = process.engine.progress_while_away() || happened;
            process.engine.set_caller(Caller::program);
        }
        return happened || network.bytes_under_way != 0;
    }
    [[nodiscard]] bool has_transfers() const override {
        return job.processes[0].engine.has_transfers() || job.processes[1].engine.has_transfers();
    }
    bool watch_while_away(net::PollSet& /*events*/) noexcept override { return false; }
};

TEST_F(Away, ARendezvousFinishesButIsReportedOnlyToTheProgram) {
    ASSERT_TRUE(thread.start());
    const Transfer& receive = *in_mpi([&] { return &job[1].receive(0, 1, 3 * kMiB, 8); });
    const Transfer& send = *in_mpi([&] { return &job[0].send(1, 1, noise(3 * kMiB, 1), 8); });
    compute_until([&] { return !job[0].engine.has_transfers() && !job[1].engine.has_transfers(); });
    thread.stop();
    EXPECT_EQ(receive.bytes, noise(3 * kMiB, 1));
    EXPECT_FALSE(send.done || receive.done || receive.layouts_held == 0);
    job.settle();
    EXPECT_TRUE(send.done && receive.done && receive.layouts_held == 0);
}

TEST_F(Away, ABurstLeavesEvenIfItsLinkIsFullAtFirst) {
    ASSERT_TRUE(thread.start());
    in_mpi([&] {
        while (!job[0].engine.has_gathered())
            job[0].send(1, 1, noise(8, 1));
        return network.full_one_in = 2;
    });
    compute_until([&] { return !job[0].engine.has_gathered(); });
}

TEST_F(Away, NothingIsLostWhileTheThreadAndTheProgramCompete) {
    ASSERT_TRUE(thread.start());
    for (std::size_t round = 0; round < 300; ++round) {
        const std::size_t size = 1 + round * round * 37 % 100000;
        const Transfer& receive = *in_mpi([&] { return &job[1].receive(0, 1, size); });
        in_mpi([&] {
            job[0].send(1, 1, noise(size, round));
            return thread.note_return(), true;
        });
        std::this_thread::sleep_for(std::chrono::microseconds(round % 7 * 20));
        while (!in_mpi([&] {
            thread.note_poll();
            job[0].engine.progress();
            job[1].engine.progress();
            return receive.done;
        })) {
        }
        ASSERT_EQ(receive.bytes, noise(size, round));
    }
}

TEST_F(Away, ACancelIsAnswered) {
    const Transfer& send = job[0].send(1, 1, noise(kMiB, 1));
    settle_while_away();
    job[0].engine.cancel(*send.send);
    settle_while_away();
    EXPECT_TRUE(send.done && send.status.outcome == MPISECURE_CANCELLED);
}

TEST_F(Away, PutsThatComeBetweenSessionsWaitForTheProgramInOrder) {
    SimulatedWindows windows(job, {.size = kMiB});
    const Buffer before = windows[1].contents();
    Buffer expected = before;
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    for (const std::size_t size : {kMiB, 10 * kKiB, 100 * kKiB, std::size_t{20}}) {
        std::ranges::copy(windows[0].put(1, 0, noise(size, size)).bytes, expected.begin());
        settle_while_away(size == kMiB ? Caller::thread_suspended : Caller::thread);
        EXPECT_TRUE(windows[1].contents() == before);
    }
    windows[0]->unlock(1);
    EXPECT_TRUE(windows[1].contents() == expected);
}

TEST_F(Away, BetweenSessionsNothingTakesEffectOrIsAnswered) {
    const Transfer& receive = job[1].receive(0, 1, kMiB);
    job[0].send(1, 1, noise(kMiB, 1));
    settle_while_away(Caller::thread_suspended);
    EXPECT_EQ(job[1].engine.records_handled(), 0U);
    job.settle();
    EXPECT_TRUE(receive.done);
}

TEST_F(Away, NothingOvertakesWhatCameBetweenTwoSessions) {
    job[0].send(1, 1, noise(8, 1));
    settle_while_away(Caller::thread_suspended);
    job[0].send(1, 1, noise(8, 2));
    settle_while_away();
    for (const std::size_t seed : {1U, 2U}) {
        const Transfer& receive = job[1].receive(0, 1, 8);
        job.settle();
        EXPECT_EQ(receive.bytes, noise(8, seed));
    }
}

TEST(AbsenceTimer, RunsOutOnlyOnceItHasBeenPutOff) {
    AbsenceTimer timer;
    timer.open();
    pollfd end{timer.descriptor().get(), POLLIN, 0};
    EXPECT_EQ(poll(&end, 1, 0), 0);
    for (int absence = 0; absence < 2; ++absence) {
        const auto left_at = AbsenceTimer::Clock::now();
        timer.put_off();
        EXPECT_TRUE(timer.is_running(left_at));
        ASSERT_EQ(poll(&end, 1, 60'000), 1);
        EXPECT_GE(AbsenceTimer::Clock::now() - left_at, AbsenceTimer::kLongest);
        EXPECT_FALSE(timer.is_running(AbsenceTimer::Clock::now()));
    }
}

} // namespace
} // namespace mpisecure
