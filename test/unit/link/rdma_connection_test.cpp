// Which pairs get a connection, and what happens when one fails.
#include "simulated_fabric.h"

namespace mpisecure {
namespace {

using namespace std::chrono_literals;
using Changes = std::vector<std::string>;

class PairConnections : public OnFabric {
  protected:
    void send_many(LinkEnd& from, Link& link, int records) {
        for (int i = 0; i < records; ++i) {
            send(from, link, 100);
            run_for(2us);
        }
        ASSERT_TRUE(run_until([&] { return link.drain(); }));
    }
};

TEST_F(PairConnections, ComeOnceAPairIsBusyAndThenCarryItsRecords) {
    LinkEnd& from = add_end({.most_connections = 1});
    LinkEnd& to = add_end({.most_connections = 1});
    Link& link = from.connect(to);
    send_many(from, link, 60);
    EXPECT_EQ(link.name(), "datagrams");
    send_many(from, link, 20);
    EXPECT_EQ(from.changes, Changes{"connection"});
    EXPECT_TRUE(to.changes.empty()); // it sends nothing
    const std::size_t datagrams = fabric.datagrams;
    send_many(from, link, 1000);
    EXPECT_LT(fabric.datagrams - datagrams, 50U);
    EXPECT_TRUE(to.has_all_of(from));
}

TEST_F(PairConnections, OffersThatCrossMakeOne) {
    for (std::size_t rank = 0; rank < 5; ++rank)
        add_end({.most_connections = 4, .connects_at_once = true});
    // The lower rank's counts in the first pair, and the higher's in the second.
    for (const auto& [one, other] : {std::pair(0U, 2U), {3U, 4U}}) {
        send(*ends[one], ends[one]->connect(*ends[other]), 8);
        send(*ends[other], ends[other]->connect(*ends[one]), 8);
        run_for(1ms);
        for (const unsigned rank : {one, other})
            EXPECT_EQ(ends[rank]->changes, Changes{"connection"});
    }
}

TEST_F(PairConnections, GoToTheBusiestPairsWithinTheBound) {
    const auto own = fabric.make_sender(0, {.most_connections = 2}, 9);
    std::vector<std::unique_ptr<BareEnd>> peers;
    std::vector<Link*> links;
    for (std::uint32_t rank = 1; rank <= 8; ++rank)
        links.push_back(&own->connect(
            *peers.emplace_back(fabric.make_sender(rank, {.most_connections = 2}, 9))));
    // Those two get twenty times as much as the others. Gives the peers that have a connection.
    auto with_busy = [&](std::size_t one, std::size_t other) {
        for (std::size_t round = 0; round < 8000; ++round) {
            for (std::size_t peer = 0; peer < links.size(); ++peer) {
                if (peer == one || peer == other || round % 20 == 0)
                    BareEnd::try_send(*links[peer], 100);
                peers[peer]->poll();
            }
            own->poll();
            fabric.pass(2us);
        }
        std::string connected;
        for (std::size_t peer = 0; peer < links.size(); ++peer)
            connected += links[peer]->name() == "connection" ? concat(peer) : "";
        return connected;
    };
    EXPECT_EQ(with_busy(1, 2), "12");
    EXPECT_EQ(with_busy(2, 7), "27");
    EXPECT_EQ(with_busy(4, 5), "45");
    EXPECT_EQ(own->transport->rdma_counters().connections.peak, 2U);
    EXPECT_EQ(peers[1]->transport->rdma_counters().connections.now, 0U);
}

TEST_F(PairConnections, AReceiverKeepsToItsBoundToo) {
    LinkEnd& to = add_end({.most_connections = 2});
    for (int sender = 0; sender < 4; ++sender) {
        LinkEnd& from = add_end({.most_connections = 2, .connects_at_once = true});
        Link& link = from.connect(to);
        send_many(from, link, 30);
        EXPECT_EQ(link.name(), sender < 2 ? "connection" : "datagrams");
        EXPECT_TRUE(to.has_all_of(from));
    }
}

TEST_F(PairConnections, APairThatCannotHaveOneStaysOnDatagramsAndSaysWhyOnce) {
    LinkEnd& from = add_end({.most_connections = 1});
    LinkEnd& to = add_end({.most_connections = 1});
    fabric.why_no_connection = "the adapter grants remote access";
    send_many(from, from.connect(to), 1000);
    EXPECT_EQ(from.changes, Changes{"datagrams, because it cannot have a connection: the adapter "
                                    "grants remote access"});
    fabric.why_no_connection = nullptr;
    LinkEnd& willing = add_end({.most_connections = 1});
    send_many(willing, willing.connect(add_end({.most_connections = 0})), 1000);
    EXPECT_EQ(willing.changes, Changes{"datagrams, because that rank cannot have a connection"});
    EXPECT_TRUE(to.has_all_of(from) && fabric.segments == 0);
}

TEST_F(PairConnections, OneThatStopsDeliveringLosesNothingAndCostsMilliseconds) {
    const std::array pair = {&add_end({.most_connections = 1}), &add_end({.most_connections = 1})};
    const std::array links = {&pair[0]->connect(*pair[1]), &pair[1]->connect(*pair[0])};
    for (unsigned round = 0; round < 4; ++round) {
        while (links[0]->name() != "connection")
            send_many(*pair[0], *links[0], 64);
        // It stops within a record, and then delivers some that are out of turn.
        fabric.tap_segment = [left = round](std::size_t /*port*/,
                                            std::uint64_t /*prefix*/) mutable {
            return left-- != 0;
        };
        for (std::size_t from = 0; from < 2; ++from)
            send(*pair.at(from), *links.at(from), 100 * kKiB);
        const auto sent_at = fabric.elapsed();
        ASSERT_TRUE(run_until([&] { return links[0]->drain() && links[1]->drain(); }));
        EXPECT_LT(fabric.elapsed() - sent_at, 30ms);
        EXPECT_EQ(pair[0]->changes.back(),
                  "datagrams, because its connection has stopped delivering");
        fabric.tap_segment = nullptr;
    }
    EXPECT_TRUE(pair[0]->has_all_of(*pair[1]) && pair[1]->has_all_of(*pair[0]));
}

TEST_F(PairConnections, OneWhoseSegmentsWaitBehindOthersStays) {
    LinkEnd& from = add_end({.most_connections = 1});
    LinkEnd& to = add_end({.most_connections = 1});
    Link& link = from.connect(to);
    send_many(from, link, 100);
    for (int i = 0; i < 16 * 500; ++i)
        fabric.inject_segment(1, 0, Buffer(1));
    send(from, link, 8);
    for (; !link.drain(); fabric.pass(100us)) {
        from.poll();
        to.poll();
    }
    EXPECT_EQ(from.changes, Changes{"connection"});
}

TEST_F(PairConnections, OneToAStoppedPeerStays) {
    LinkEnd& from = add_end({.most_connections = 1, .timeout = 4s});
    LinkEnd& to = add_end({.most_connections = 1});
    Link& link = from.connect(to);
    send_many(from, link, 100);
    stopped = &to;
    fabric.probes_find = Liveness::silent; // as behind a firewall
    while (from.try_send(link, 100)) {
    }
    run_for(1s);
    const std::size_t segments = fabric.segments;
    run_for(20s);
    EXPECT_GT(fabric.segments, segments) << "the adapter must have something to fail on";
    stopped = nullptr;
    EXPECT_TRUE(arrives(from, to));
    EXPECT_EQ(from.changes, Changes{"connection"});
}

} // namespace
} // namespace mpisecure
