// The RDMA link's datagrams, on a simulated fabric. Every time here is the fabric's.
#include "simulated_fabric.h"

namespace mpisecure {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBulk = 16 * kKiB;

class Datagrams : public OnFabric {};

struct Weather {
    double loss;
    double duplicates;
    double reordering;
    std::size_t mtu;
};

class InAnyWeather : public OnFabric, public testing::WithParamInterface<Weather> {};

TEST_P(InAnyWeather, RecordsArriveOnceInOrderAndUnchanged) {
    fabric.loss = GetParam().loss;
    fabric.duplicates = GetParam().duplicates;
    fabric.reordering = GetParam().reordering;
    fabric.mtu = GetParam().mtu;
    for (unsigned seed = 0; seed < 6; ++seed) {
        fabric.random.seed(seed);
        ends.clear();
        // Every other time, the pair moves to a connection on the way.
        const rdma::RdmaOptions options{.most_connections = seed % 2};
        const std::array pair = {&add_end(options), &add_end(options)};
        const std::array links = {&pair[0]->connect(*pair[1]), &pair[1]->connect(*pair[0])};
        for (std::size_t i = 0; i < 400; ++i) {
            const std::size_t from = fabric.random() % 2;
            const std::size_t most = i % 100 == 0 ? kMaxPlaintextSize : i % 3 == 0 ? 20000 : 200;
            send(*pair.at(from), *links.at(from), 1 + fabric.random() % most);
            if (i % 7 == 0)
                run_for(Fabric::Duration(fabric.random() % 20000));
        }
        ASSERT_TRUE(arrives(*pair[0], *pair[1])) << seed;
        ASSERT_TRUE(arrives(*pair[1], *pair[0])) << seed;
        ASSERT_TRUE(run_until([&] { return links[0]->drain() && links[1]->drain(); })) << seed;
        const RdmaCounters counters = pair[0]->transport->rdma_counters();
        EXPECT_EQ(counters.resent != 0, fabric.loss + fabric.reordering != 0) << seed;
        EXPECT_EQ(counters.connections.peak, seed % 2);
        EXPECT_EQ(pair[0]->transport->backlog().now, 0U);
    }
}

INSTANTIATE_TEST_SUITE_P(Datagrams, InAnyWeather,
                         testing::Values(Weather{0, 0, 0, 4096}, Weather{0.03, 0, 0, 1024},
                                         Weather{0.2, 0, 0, 4096}, Weather{0, 0.3, 0, 4096},
                                         Weather{0, 0, 0.3, 4096}, Weather{0.2, 0.1, 0.2, 256}));

TEST_F(Datagrams, AcksRideOnData) {
    const std::array pair = {&add_end(), &add_end()};
    const std::array links = {&pair[0]->connect(*pair[1]), &pair[1]->connect(*pair[0])};
    for (std::size_t i = 0; i < 1000; ++i) {
        send(*pair.at(i % 2), *links.at(i % 2), 8);
        ASSERT_TRUE(run_until(
            [&] { return pair.at(1 - i % 2)->arrived[pair.at(i % 2)->id()].size() > i / 2; }));
    }
    EXPECT_LT(fabric.datagrams, 1050U);
}

TEST_F(Datagrams, OnlyWhatIsLostIsSentAgainAndWithTheSameBytes) {
    LinkEnd& from = add_end();
    LinkEnd& to = add_end();
    Link& link = from.connect(to);
    std::map<Buffer, int> times_sent;
    fabric.tap = [&](std::size_t port, Buffer& datagram) {
        if (port != 1 || datagram.size() < kKiB)
            return true;
        const int times = ++times_sent[copy_of(ConstBytes(datagram).first(kKiB))];
        return times > 1 || times_sent.size() % 10 != 0;
    };
    for (int i = 0; i < 200; ++i)
        send(from, link, 2000);
    ASSERT_TRUE(arrives(from, to));
    EXPECT_EQ(times_sent.size(), 200U);
    EXPECT_EQ(std::ranges::count_if(times_sent, [](auto& each) { return each.second == 2; }), 20);
    EXPECT_EQ(from.transport->rdma_counters().resent, 20U);
}

TEST_F(Datagrams, MoreGapsThanAStatusHoldsAreAllFilled) {
    LinkEnd& from = add_end();
    LinkEnd& to = add_end();
    Link& link = from.connect(to);
    fabric.latency = 100us; // so that the window grows, and is full
    fabric.tap = [count = 0](std::size_t port, Buffer& datagram) mutable {
        count += port == 1 && datagram.size() > 200 ? 1 : 0;
        return port != 1 || datagram.size() <= 200 || count < 1000 || count > 1250 ||
               count % 8 == 0;
    };
    for (int i = 0; i < 2000; ++i)
        send(from, link, 200);
    EXPECT_TRUE(arrives(from, to));
}

TEST_F(Datagrams, ALostLastPacketCostsMilliseconds) {
    LinkEnd& from = add_end();
    LinkEnd& to = add_end();
    Link& link = from.connect(to);
    // The first time, the hello is lost too.
    for (int round = 0; round < 3; ++round) {
        fabric.loss = 1;
        send(from, link, 8);
        from.poll();
        fabric.loss = 0;
        const auto lost_at = fabric.elapsed();
        ASSERT_TRUE(arrives(from, to));
        EXPECT_LT(fabric.elapsed() - lost_at, 5ms);
        run_for(1s);
    }
}

TEST_F(Datagrams, AStoppedPeerIsNeitherGivenUpNorFlooded) {
    LinkEnd& from = add_end({.timeout = 4s});
    LinkEnd& to = add_end();
    Link& link = from.connect(to);
    stopped = &to;
    while (from.try_send(link, kBulk)) {
    }
    run_for(100s);
    EXPECT_TRUE(from.lost.empty());
    EXPECT_LT(fabric.datagrams, 250U);
    EXPECT_EQ(from.transport->rdma_counters().resent, 0U);
    stopped = nullptr;
    EXPECT_TRUE(arrives(from, to));
}

TEST_F(Datagrams, AShortOutageIsSurvivedAndADeadLinkIsReported) {
    LinkEnd& from = add_end({.timeout = 8s});
    LinkEnd& to = add_end();
    Link& link = from.connect(to);
    fabric.probes_find = Liveness::polling;
    fabric.loss = 1;
    send(from, link, 8);
    run_for(8s);
    fabric.loss = 0;
    ASSERT_TRUE(arrives(from, to));
    fabric.loss = 1;
    send(from, link, 8);
    ASSERT_TRUE(run_until([&] { return !from.lost.empty(); }, 20s));
    EXPECT_NE(from.lost[to.id()].find("nothing sent to it over RDMA"), std::string::npos);
}

TEST_F(Datagrams, AFabricThatDropsOnlyLongOnesIsNamed) {
    LinkEnd& from = add_end({.timeout = 4s});
    Link& link = from.connect(add_end());
    fabric.probes_find = Liveness::polling;
    fabric.tap = [](std::size_t /*port*/, Buffer& datagram) { return datagram.size() < 1500; };
    send(from, link, 3000);
    ASSERT_TRUE(run_until([&] { return !from.lost.empty(); }, 10s));
    EXPECT_NE(from.lost.begin()->second.find("MTU"), std::string::npos);
}

TEST_F(Datagrams, DrainingToAProcessThatHasEndedTakesUnderASecond) {
    LinkEnd& from = add_end();
    LinkEnd& to = add_end();
    Link& link = from.connect(to);
    to.transport.reset();
    fabric.probes_find = Liveness::gone;
    send(from, link, 8);
    EXPECT_TRUE(run_until([&] { return link.drain(); }, 1s));
    EXPECT_EQ(from.lost[to.id()], "its process has ended");
}

TEST_F(Datagrams, TheEndOfAnotherJobsProcessIsNoticedOnAnIdleLink) {
    LinkEnd& from = add_end({.timeout = 4s});
    LinkEnd& to = *ends.emplace_back(
        std::make_unique<LinkEnd>(fabric.make_transport({}), 0, credentials_of(1), "spawned"));
    send(from, from.connect(to), 8);
    fabric.probes_find = Liveness::polling;
    run_for(20s);
    EXPECT_TRUE(to.has_all_of(from) && from.lost.empty());
    to.transport.reset();
    fabric.probes_find = Liveness::gone;
    EXPECT_TRUE(run_until([&] { return from.lost.contains(to.id()); }, 6s));
}

// Each sender has that many bytes for one receiver. Gives the share of its link that they fill.
double share_of_link(Fabric& fabric, std::uint32_t senders, std::size_t bytes) {
    const auto receiver = fabric.make_sender(0, {}, senders + 1);
    struct Source {
        std::unique_ptr<BareEnd> end;
        Link* link;
        std::size_t left;
    };
    std::vector<Source> sources;
    for (std::uint32_t rank = 1; rank <= senders; ++rank) {
        auto end = fabric.make_sender(rank, {}, senders + 1);
        Link* link = &end->connect(*receiver);
        sources.push_back({std::move(end), link, bytes / kBulk});
    }
    auto serve = [](Source& source) {
        while (source.end->poll()) {
        }
        while (source.left != 0 && BareEnd::try_send(*source.link, kBulk))
            --source.left;
    };
    // Besides, each is polled in turn, so that all have looked at the clock within 512 us.
    const std::size_t polls_per_step = 1 + senders / 64;
    for (std::size_t turn = 0; receiver->bytes_arrived < senders * bytes; fabric.pass(1us)) {
        receiver->poll();
        for (const std::size_t port : fabric.take_woken())
            if (port != 0)
                serve(sources[port - 1]);
        for (std::size_t poll = 0; poll < polls_per_step; ++poll)
            serve(sources[turn++ % senders]);
        if (fabric.elapsed() > 5s)
            return 0;
    }
    return static_cast<double>(senders * bytes) / Fabric::kBytesPerNanosecond /
           static_cast<double>(fabric.elapsed().count());
}

double share_with_loss(double loss) {
    Fabric fabric(1);
    fabric.loss = loss;
    const double share = share_of_link(fabric, 1, (loss < 0.1 ? 64 : 4) * kMiB);
    std::cout << "share of the link with a loss of " << loss << ": " << share << '\n';
    return share;
}

TEST(DatagramThroughput, LosesLessThanATenthToALossOfOnePercent) {
    const double lossless = share_with_loss(0);
    EXPECT_GT(lossless, 0.9);
    EXPECT_GT(share_with_loss(0.01), 0.9 * lossless);
    for (const double loss : {0.05, 0.2})
        EXPECT_GT(share_with_loss(loss), 0);
}

// On Ethernet the switch drops what does not fit. InfiniBand makes it wait.
TEST(DatagramThroughput, FillsFourFifthsOfTheLinkFrom4096Senders) {
    for (const std::size_t queue : {kMiB, kGiB}) {
        Fabric fabric(1);
        fabric.switch_queue = queue;
        const double share = share_of_link(fabric, 4096, 64 * kKiB);
        std::cout << "share of the link with a queue of " << queue / kMiB << " MiB: " << share
                  << ", with " << fabric.overflows << " of " << fabric.datagrams << " dropped\n";
        EXPECT_GT(share, 0.8);
        EXPECT_GT(fabric.overflows, 0U);
    }
}

TEST(DatagramThroughput, BacksOffFromAFullQueue) {
    Fabric fabric(1);
    fabric.switch_queue = 256 * kKiB;
    EXPECT_GT(share_of_link(fabric, 8, 16 * kMiB), 0.8);
    std::cout << fabric.overflows << " of " << fabric.datagrams << " dropped\n";
    EXPECT_GT(fabric.overflows, 0U);
    EXPECT_LT(fabric.overflows, fabric.datagrams / 20);
}

} // namespace
} // namespace mpisecure
