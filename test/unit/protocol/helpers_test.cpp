// Helper threads: how many there are, and large messages with them forced on.
#include "base/threads.h"
#include "simulated_job.h"

#include <set>
#include <sstream>

namespace mpisecure {
namespace {

TEST(SpareCores, AreTheIdleOnesSharedAmongTheRanksThatMayUseThem) {
    EXPECT_EQ(spare_share({.allowed = 4, .idle = 2.9}, 16), 3U) << "four cores of its own";
    EXPECT_EQ(spare_share({.allowed = 8, .idle = 4}, 4), 1U) << "four ranks on eight";
    EXPECT_EQ(spare_share({.allowed = 8, .idle = 0, .helpers = 1}, 4), 1U) << "with their helpers";
    EXPECT_EQ(spare_share({.allowed = 8, .idle = 2}, 6), 0U) << "six ranks on eight";
    EXPECT_EQ(spare_share({.allowed = 4, .idle = 0.2}, 1), 0U) << "the program's own threads";
    EXPECT_EQ(spare_share({.allowed = 2, .idle = 2}, 1), 1U) << "it slept meanwhile";
    EXPECT_EQ(spare_share({.allowed = 64, .idle = 62, .quota = 4}, 2), 1U) << "a quota";
    EXPECT_EQ(spare_share({}, 1), 0U) << "bound to one core";
}

TEST(SpareCores, AreReadFromTheKernelsTable) {
    std::istringstream stat(
        "cpu  9 9 9 9 9\ncpu0 1 2 3 40 5\ncpu12 1 2 3 50 5\ncpu3 1\nintr 7 7 7 7 7\n");
    EXPECT_EQ(read_idle_ticks(stat), (std::map<std::size_t, std::uint64_t>{{0, 40}, {12, 50}}));
}

class ThreadPool : public testing::Test {
  protected:
    std::unique_ptr<Provider> own = make_sodium_provider();
    CipherThreadPool::ProviderFactory make_provider = [] { return make_sodium_provider(); };
};

TEST_F(ThreadPool, GrowsWithTheMessage) {
    CipherThreadPool pool(*own, make_provider, 3, 1);
    EXPECT_EQ(pool.helpers_for(511 * kKiB), 0U);
    EXPECT_EQ(pool.threads_started(), 0U);
    EXPECT_EQ(pool.helpers_for(512 * kKiB), 1U);
    EXPECT_EQ(pool.helpers_for(kGiB), 3U);
    EXPECT_EQ(pool.threads_started(), 3U);
}

TEST_F(ThreadPool, DoesWithoutAHelperThatItCannotEquip) {
    CipherThreadPool pool(
        *own,
        [made = 0]() mutable {
            return ++made == 1 ? make_sodium_provider() : throw std::bad_alloc();
        },
        3, 1);
    EXPECT_EQ(pool.helpers_for(kGiB), 1U);
}

TEST(OwnThread, TakesItsFaultsAndNoOtherSignal) {
    auto blocks = [](int signal) {
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
        return sigismember(&blocked, signal) == 1;
    };
    start_thread([=] { EXPECT_TRUE(blocks(SIGUSR1) && !blocks(SIGSEGV)); }).join();
    EXPECT_FALSE(blocks(SIGUSR1));
}

TEST_F(ThreadPool, StartsNoThreadOnOneCore) {
    std::jthread([&] {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
        ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
        CipherThreadPool pool(*own, make_provider, std::nullopt, 1);
        std::this_thread::sleep_for(std::chrono::milliseconds(150));
        EXPECT_EQ(pool.helpers_for(kGiB), 0U);
        EXPECT_EQ(pool.threads_started(), 0U);
    });
}

// Each waits until another has begun, which one thread alone could never see.
struct Meeting final : CipherThreadPool::Task {
    explicit Meeting(std::atomic<int>& arrived) : present(arrived) {}
    void run(Provider& with) override {
        provider = &with;
        for (++present; present % 2 != 0;)
            std::this_thread::yield();
        fail("it has met");
    }
    std::atomic<int>& present;
    Provider* provider = nullptr;
};

TEST_F(ThreadPool, RunsTasksAtOnceEvenAfterSleepingAndPassesOnTheirFailures) {
    CipherThreadPool pool(*own, make_provider, 1, 1);
    std::atomic<int> arrived = 0;
    for (int round = 0; round < 20; ++round) {
        std::this_thread::sleep_for(std::chrono::microseconds(50 * round));
        pool.helpers_for(kMiB);
        std::array<Meeting, 2> tasks = {Meeting(arrived), Meeting(arrived)};
        for (Meeting& task : tasks)
            pool.start(task);
        for (Meeting& task : tasks)
            EXPECT_TRUE(fails_with({"met"}, [&] { pool.wait(task); }));
        EXPECT_NE(tasks[0].provider, tasks[1].provider);
    }
}

class Helpers : public testing::TestWithParam<unsigned> {
  protected:
    Helpers() {
        settings.helper_threads = 1 + GetParam() % 3;
        network.longest_delay = GetParam() < 3 ? 0 : 2;
        network.full_one_in = GetParam() % 2 * 5;
    }
    ~Helpers() override { on_seal = nullptr; }

    Network network{GetParam()};
    Settings settings = default_settings();
};

TEST_P(Helpers, CarryMessagesFromSeveralPeersThroughRekeysAndRepeatNoNonce) {
    settings.rekey_bytes = 700 * kKiB;
    std::mutex lock;
    std::set<std::pair<Buffer, Nonce>> used;
    on_seal = [&](const AeadInput& input) {
        const std::scoped_lock held(lock);
        EXPECT_TRUE(used.emplace(copy_of(input.key), input.nonce).second);
    };
    Job job(3, settings);
    std::vector<std::pair<Transfer*, Transfer*>> transfers;
    for (const std::size_t size : {512 * kKiB, std::size_t{10}, 5 * kMiB + 1})
        for (const std::uint32_t from : {0U, 1U, 2U})
            transfers.emplace_back(&job[from].send(0, 0, noise(size, from)),
                                   &job[0].receive(static_cast<std::int32_t>(from), 0, size));
    job.settle();
    for (const auto& [send, receive] : transfers)
        ASSERT_TRUE(send->done && receive->done && receive->bytes == send->bytes);
    EXPECT_TRUE(network.loans > 0 || network.overtaken > 0);
    EXPECT_EQ(network.loans_ended, network.loans);
    EXPECT_TRUE(job.shut_down());
}

TEST_P(Helpers, StopAtTheEndOfAShortBuffer) {
    Job job(2, settings);
    const Transfer& send = job[0].send(1, 0, noise(2 * kMiB, 1));
    const Transfer& receive = job[1].receive(0, 0, kMiB + 7);
    job.settle();
    EXPECT_EQ(receive.status.outcome, MPISECURE_TRUNCATED);
    EXPECT_TRUE(receive.bytes == copy_of(ConstBytes(send.bytes).first(kMiB + 7)));
}

// A shortened record would also shift those behind it, which are authentic.
TEST_P(Helpers, LeaveNothingOfADamagedRecordOrOfThoseBehindIt) {
    network.longest_delay = 0;
    Job job(2, settings);
    std::size_t intact = 0;
    network.tap = [&, records = 0](Buffer& record) mutable {
        if (record.size() < kKiB || ++records > 5)
            return;
        if (records < 5)
            intact += record.size() - record_size(0, 0, Protection::sealed, HeaderForm::compact);
        else if (GetParam() % 2 == 0)
            record[100] ^= 1;
        else
            record.erase(record.begin(), record.begin() + 100);
    };
    Transfer& receive = job[1].receive(0, 0, 2 * kMiB);
    const Transfer& send = job[0].send(1, 0, noise(2 * kMiB, 1));
    EXPECT_TRUE(fails_with({"authentication", "rank 0", "rank 1"}, [&] { job.settle(); }));
    EXPECT_FALSE(receive.done);
    EXPECT_TRUE(std::ranges::equal(Bytes(receive.bytes).first(intact),
                                   ConstBytes(send.bytes).first(intact)));
    EXPECT_TRUE(std::ranges::all_of(Bytes(receive.bytes).subspan(intact),
                                    [](Byte byte) { return byte == 0 || byte == 0xEE; }));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Helpers, testing::Range(0U, 5U));

} // namespace
} // namespace mpisecure
