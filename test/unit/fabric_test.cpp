// The real fabric: two UCX workers in one process, on shared memory and on loopback TCP.
#include "base/io.h"
#include "channel/opener.h"
#include "channel/sealer.h"
#include "fabric/fabric.h"
#include "support.h"

#include <chrono>
#include <deque>
#include <fstream>
#include <map>

namespace mpisecure {
namespace {

struct End final : Fabric::Listener {
    explicit End(Scope scope = Scope::all) : fabric(*this, {.job_size = 2, .scope = scope}) {}

    void record_arrived(ConstBytes bytes, Protection protection) override {
        if (refusing)
            fail("refused");
        Record record;
        parse_record(bytes, record, protection);
        arrived[record.header.sequence] = copy_of(bytes);
        in_clear += protection == Protection::clear ? 1 : 0;
        if (void* loan = borrowing ? fabric.borrow() : nullptr)
            borrowed[record.header.sequence] = {loan, bytes};
    }
    void record_left(Fabric::Ticket& /*ticket*/, const char* failure) override {
        EXPECT_EQ(failure, nullptr);
        --leaving;
    }

    void link_failed(void* owner, const std::string& /*cause*/) override { lost = owner; }

    void* lost = nullptr;
    bool refusing = false;
    std::map<std::uint64_t, Buffer> arrived;
    int in_clear = 0;
    bool borrowing = false;
    std::map<std::uint64_t, std::pair<void*, ConstBytes>> borrowed;
    int leaving = 0;
    std::deque<Buffer> buffers;
    std::deque<Fabric::Ticket> tickets;
    Fabric fabric;
};

class Ucx : public testing::TestWithParam<const char*> {
  protected:
    void SetUp() override {
        setenv("UCX_TLS", GetParam(), 1);
        setenv("UCX_NET_DEVICES", "lo", 1);
    }

    void send(End& from, const Link& link, const Buffer& text) {
        auto record = sealer.seal(RecordKind::bulk, {}, text);
        Fabric::Ticket& ticket = from.tickets.emplace_back();
        ticket.buffer = from.buffers.emplace_back(record.size());
        from.leaving += from.fabric.send(link, record, ticket) ? 0 : 1;
    }

    void wait(End& from, End& to) {
        const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
        while (from.leaving != 0 || to.arrived.size() < sealer.next_sequence()) {
            ASSERT_LT(std::chrono::steady_clock::now(), deadline);
            from.fabric.progress();
            to.fabric.progress();
        }
    }

    std::unique_ptr<Provider> provider = make_sodium_provider();
    Sealer sealer{*provider, secret_of(1), {}, {SIZE_MAX, SIZE_MAX}};
};

// Before and after the connection is up, and more than the transport has room for.
TEST_P(Ucx, CarriesRecordsOfEverySize) {
    End from;
    End to;
    const Link link = from.fabric.connect(to.fabric.address(), &to);
    const std::array<std::size_t, 6> sizes = {
        1, kKiB - 41, kKiB - 40, link.record_size, 33 * kKiB, kMaxPlaintextSize};
    for (std::size_t i = 0; i < 300; ++i) {
        send(from, link, noise(sizes.at(i % sizes.size()), i));
        if (i == 20)
            wait(from, to);
    }
    wait(from, to);
    Opener opener(*provider, secret_of(1));
    for (const auto& [sequence, bytes] : to.arrived) {
        Record record;
        parse_record(bytes, record);
        Buffer text(record.ciphertext.size());
        opener.open(record, text);
        ASSERT_TRUE(text == noise(sizes.at(sequence % sizes.size()), sequence)) << sequence;
    }
}

TEST_P(Ucx, SizesRecordsByTransportAndLeavesTheEnvironmentAsItWas) {
    setenv("UCX_MM_RX_BUFS_GROW", "256", 1);
    setenv("UCX_WARN_UNUSED_ENV_VARS", "n", 1);
    End from;
    End to;
    const Link link = from.fabric.connect(to.fabric.address(), &to);
    const bool tcp = GetParam() == std::string_view("tcp");
    EXPECT_EQ(link.transport, tcp ? "tcp/lo" : "posix/memory");
    EXPECT_EQ(link.record_size, tcp ? 256 * kKiB : 63 * kKiB);
    EXPECT_STREQ(std::getenv("UCX_MM_RX_BUFS_GROW"), "256");
    EXPECT_EQ(std::getenv(tcp ? "UCX_TCP_TX_SEG_SIZE" : "UCX_MM_SEG_SIZE"), nullptr);
    unsetenv("UCX_MM_RX_BUFS_GROW");
}

TEST_P(Ucx, DeliversToItselfOnlyInProgress) {
    End end;
    send(end, end.fabric.connect(end.fabric.address(), &end), noise(10, 1));
    EXPECT_TRUE(end.arrived.empty());
    wait(end, end);
    EXPECT_EQ(end.arrived.size(), 1U);
}

TEST_P(Ucx, PassesOnTheListenersError) {
    End from;
    End to;
    to.refusing = true;
    send(from, from.fabric.connect(to.fabric.address(), &to), noise(10, 1));
    EXPECT_TRUE(fails_with({"refused"}, [&] { wait(from, to); }));
}

TEST_P(Ucx, WhatItLendsStaysAsItWasWhileMoreArrives) {
    End from;
    End to;
    to.borrowing = true;
    const Link link = from.fabric.connect(to.fabric.address(), &to);
    for (std::size_t i = 0; i < 200; ++i)
        send(from, link, noise(20 * kKiB, i));
    wait(from, to);
    EXPECT_EQ(to.borrowed.size(), link.shared_memory ? 200U : 0U);
    for (const auto& [sequence, loan] : to.borrowed) {
        EXPECT_TRUE(copy_of(loan.second) == to.arrived[sequence]);
        to.fabric.give_back(loan.first);
    }
}

TEST_P(Ucx, GivesANodeEndpointOnlyForSharedMemoryAndIfBothAsk) {
    End from(Scope::network);
    End to(Scope::network);
    End sealing;
    EXPECT_FALSE(from.fabric.connect(sealing.fabric.address(), &to).within_node);
    EXPECT_FALSE(sealing.fabric.connect(to.fabric.address(), &to).within_node);
    const Link link = from.fabric.connect(to.fabric.address(), &to);
    ASSERT_EQ(link.within_node.has_value(), GetParam() == std::string_view("posix"));
    if (!link.within_node)
        return;
    const Buffer text = noise(5 * kKiB, 1);
    auto record = sealer.leave_clear(RecordKind::bulk, {}, text);
    Fabric::Ticket& ticket = from.tickets.emplace_back();
    ticket.buffer = from.buffers.emplace_back(record.size());
    from.leaving += from.fabric.send(*link.within_node, record, ticket) ? 0 : 1;
    wait(from, to);
    EXPECT_EQ(to.in_clear, 1);
    EXPECT_TRUE(copy_of(Bytes(to.arrived[0]).first(text.size())) == text);
}

template <class Way, class Outgoing>
constexpr bool kSends = requires(Fabric fabric, Way way, Outgoing& record, Fabric::Ticket ticket) {
    fabric.send(way, record, ticket);
};
static_assert(kSends<Link, Sealer::Sealed> && !kSends<Link, Sealer::Clear> &&
              !std::is_constructible_v<NodeEndpoint, void*>);

using UcxTcp = Ucx;

using UcxPosix = Ucx;

TEST_P(UcxPosix, KeepsUnsealedSegmentsInDevShmWhateverTheSiteSays) {
    auto segments_in = [](const std::string& folder) {
        std::ifstream maps("/proc/self/maps");
        int count = 0;
        for (std::string line; std::getline(maps, line);)
            count += line.find(" " + folder + "/ucx_shm") != std::string::npos ? 1 : 0;
        return count;
    };
    setenv("UCX_POSIX_DIR", "/tmp", 1);
    int sealed = 0;
    {
        const End sealing;
        sealed = segments_in("/tmp");
        EXPECT_TRUE(sealed > 0 && segments_in("/dev/shm") == 0);
    }
    const End both(Scope::network);
    EXPECT_TRUE(segments_in("/tmp") == sealed && segments_in("/dev/shm") > 0);
    EXPECT_STREQ(std::getenv("UCX_POSIX_DIR"), "/tmp");
    unsetenv("UCX_POSIX_DIR");
}

TEST_P(UcxTcp, SaysWhoseLinkHasFailed) {
    End from;
    auto to = std::make_unique<End>();
    send(from, from.fabric.connect(to->fabric.address(), &sealer), noise(10, 1));
    wait(from, *to);
    from.fabric.check_links();
    EXPECT_EQ(from.lost, nullptr);
    to.reset();
    for (const Deadline end = deadline_in(std::chrono::seconds(60)); from.lost == nullptr;
         from.fabric.progress())
        ASSERT_LT(std::chrono::steady_clock::now(), end);
    EXPECT_EQ(from.lost, &sealer);
}

INSTANTIATE_TEST_SUITE_P(Fabric, UcxPosix, testing::Values("posix"));
INSTANTIATE_TEST_SUITE_P(Fabric, UcxTcp, testing::Values("tcp"));
INSTANTIATE_TEST_SUITE_P(Fabric, Ucx, testing::Values("posix", "tcp"));

} // namespace
} // namespace mpisecure
