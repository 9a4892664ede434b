// What a stranger on the fabric can send.
#include "simulated_fabric.h"

namespace mpisecure {
namespace {

using namespace std::chrono_literals;

class Stranger : public OnFabric {
  protected:
    // The datagrams that go to that port while `deed` runs. They are withheld.
    template <class Deed>
    std::vector<Buffer> intercept(std::size_t port, Deed deed) {
        std::vector<Buffer> seen;
        fabric.tap = [&](std::size_t towards, Buffer& datagram) {
            if (towards == port)
                seen.push_back(datagram);
            return towards != port;
        };
        deed();
        fabric.tap = nullptr;
        return seen;
    }

    // Whether it was counted, and drew no answer.
    static testing::AssertionResult is_rejected(Fabric& on, LinkEnd& end, std::size_t port,
                                                const Buffer& datagram) {
        const std::size_t rejected = end.transport->rdma_counters().rejected;
        const std::size_t sent = on.datagrams;
        on.inject_datagram(port, datagram);
        end.poll();
        return end.transport->rdma_counters().rejected == rejected + 1 && on.datagrams == sent
                   ? testing::AssertionSuccess()
                   : testing::AssertionFailure();
    }

    LinkEnd& from = add_end({.most_connections = 1});
    LinkEnd& to = add_end({.most_connections = 1});
};

TEST_F(Stranger, CannotChangeCutOrLengthenAnyDatagram) {
    const std::vector<Buffer> real = intercept(1, [this] {
        Link& link = from.connect(to);
        send(from, link, 8);
        send(from, link, 5000);
    });
    ASSERT_EQ(real.size(), 4U); // the hello, a record, and two pieces of one
    for (const Buffer& datagram : real) {
        for (std::size_t bit = 0; bit < 8 * datagram.size(); ++bit) {
            Buffer changed = datagram;
            changed[bit / 8] ^= static_cast<Byte>(1U << bit % 8);
            ASSERT_TRUE(is_rejected(fabric, to, 1, changed)) << bit;
        }
        for (std::size_t size = 0; size < datagram.size(); ++size) {
            ASSERT_TRUE(is_rejected(fabric, to, 1, copy_of(ConstBytes(datagram).first(size))));
            ASSERT_TRUE(is_rejected(fabric, to, 1, copy_of(ConstBytes(datagram).last(size))));
        }
        Buffer longer = noise(9000, 1);
        longer.insert(longer.end(), datagram.begin(), datagram.end());
        ASSERT_TRUE(is_rejected(fabric, to, 1, longer));
    }
    EXPECT_TRUE(to.arrived.empty());
    for (const Buffer& datagram : real)
        fabric.inject_datagram(1, datagram);
    to.poll();
    EXPECT_TRUE(to.has_all_of(from));
}

TEST_F(Stranger, CannotSendOneToAnotherProcessOrInAnotherRun) {
    const std::vector<Buffer> real = intercept(1, [this] { send(from, from.connect(to), 8); });
    LinkEnd& third = add_end();
    LinkEnd rerun(fabric.make_transport({}), 1); // the same secret, job and rank as `to`
    for (const Buffer& datagram : real) {
        EXPECT_TRUE(is_rejected(fabric, from, 0, datagram));
        EXPECT_TRUE(is_rejected(fabric, third, 2, datagram));
        EXPECT_TRUE(is_rejected(fabric, rerun, 3, datagram));
    }
}

TEST_F(Stranger, FromAnotherJobNeedsTheKeyFileThatTheProgramHasRead) {
    LinkEnd server(fabric.make_transport({}), 0, credentials_of(2, 9));
    for (const Byte key_file : {Byte{9}, Byte{8}}) {
        LinkEnd client(fabric.make_transport({}), key_file, credentials_of(3, key_file));
        // Whoever has another key file can still vouch for the card with that.
        const Buffer vouched = client.identity.export_card(server.identity.card());
        const Card card = client.identity.verify_cross_job_card(vouched);
        const std::vector<Buffer> real = intercept(
            2, [&] { client.try_send(client.transport->connect(card, card.address()), 8); });
        EXPECT_TRUE(is_rejected(fabric, server, 2, real.at(1)));
        server.identity.user_key();
        EXPECT_EQ(static_cast<bool>(is_rejected(fabric, server, 2, real.at(1))), key_file != 9);
        EXPECT_EQ(server.arrived[client.id()].size(), key_file == 9 ? 1U : 0U);
    }
}

TEST_F(Stranger, ReplaysAreCountedAndChangeNothing) {
    const std::array links = {&from.connect(to), &to.connect(from)};
    std::vector<std::pair<std::size_t, Buffer>> seen;
    fabric.tap = [&](std::size_t port, Buffer& datagram) {
        seen.emplace_back(port, datagram);
        return true;
    };
    std::size_t replays = 0;
    for (std::size_t i = 0; i < 300; ++i) {
        send(*ends[i % 2], *links.at(i % 2), 1 + i * 31);
        run_for(20us);
        for (int again = 0; again < 4; ++again, ++replays) {
            const auto [port, datagram] = seen[fabric.random() % seen.size()];
            fabric.inject_datagram(port, datagram);
        }
    }
    run_for(10ms);
    EXPECT_TRUE(to.has_all_of(from) && from.has_all_of(to));
    EXPECT_EQ(from.transport->rdma_counters().duplicates + to.transport->rdma_counters().duplicates,
              replays);
    EXPECT_EQ(from.transport->rdma_counters().connections.now, 1U);
}

class StrangerOnAConnection : public Stranger {
  protected:
    void SetUp() override {
        for (int i = 0; i < 100; ++i)
            send(from, link, 8);
        ASSERT_TRUE(run_until([this] { return link.drain() && link.name() == "connection"; }));
        fabric.tap_segment = [this](std::size_t /*port*/, std::uint64_t seen) {
            prefix = seen;
            return false;
        };
        run_for(1ms);
        send(from, link, 8);
        ASSERT_NE(prefix, 0U);
    }

    static constexpr std::uint64_t kFlags = std::uint64_t{3} << rdma::PairConnection::kFlagsAt;
    Link& link = from.connect(to);
    std::uint64_t prefix = 0; // of the segment that the receiver awaits
};

TEST_F(StrangerOnAConnection, IsDroppedUnlessItNamesTheNextByte) {
    for (unsigned bit = 8; bit < rdma::PairConnection::kFlagsAt; ++bit)
        fabric.inject_segment(1, prefix ^ std::uint64_t{1} << bit, noise(48, bit));
    EXPECT_TRUE(arrives(from, to));
    const RdmaCounters counters = to.transport->rdma_counters();
    EXPECT_EQ(counters.rejected + counters.duplicates, rdma::PairConnection::kFlagsAt - 8);
}

TEST_F(StrangerOnAConnection, LosesItByFloodingIt) {
    fabric.tap_segment = nullptr;
    stopped = &from;
    for (int i = 0; i < 70000; ++i)
        fabric.inject_segment(1, 0, Buffer(1));
    EXPECT_TRUE(
        run_until([this] { return to.transport->rdma_counters().connections.now == 0; }, 10ms));
    stopped = nullptr;
    EXPECT_TRUE(arrives(from, to));
}

TEST_F(StrangerOnAConnection, CannotMakeARecordGrowWithoutBound) {
    for (std::uint64_t size = 0; size <= kMaxRecordSize; size += 16 * kKiB)
        fabric.inject_segment(1, (prefix & ~kFlags) + size, Buffer(16 * kKiB));
    EXPECT_TRUE(fails_with({"do not make a record"}, [this] { run_for(1ms); }));
}

// doc/protocol.md has this value.
TEST(DatagramFormat, IsAsDocumented) {
    const Identity receiver(credentials_of(1), {"job", 1, 2}, kChaCha, {}, secret_of(3));
    Buffer room(100);
    room.resize(rdma::write_datagram({{5, bytes_of("abc"), rdma::Piece::kEndsRecord}, 7, 0, 0},
                                     receiver.datagram_key(receiver.card().public_key(), false),
                                     room.data()));
    EXPECT_EQ(hex_of(room), "6162630500000000000020070000000000000073ab1f674fa9c979");
}

TEST(ReceiveWindow, NeverJoinsAControlRecordToOtherBytes) {
    using rdma::Piece;
    struct Counter final : rdma::ReceiveWindow::Sink {
        void take_record(ConstBytes /*record*/, bool is_control, Lender* /*lender*/) override {
            controls += is_control ? 1 : 0;
        }
        int controls = 0;
    } counter;
    std::size_t early = 0;
    const Buffer bytes(10);
    for (const std::size_t forged : {0U, 4U, 10U}) {
        rdma::ReceiveWindow window;
        if (forged != 0)
            window.add({0, ConstBytes(bytes).first(forged), 0}, nullptr, early, counter);
        const auto outcome =
            window.add({forged == 10 ? 10U : 0U, bytes, Piece::kEndsRecord | Piece::kControl},
                       nullptr, early, counter);
        EXPECT_EQ(outcome == rdma::ReceiveWindow::Outcome::damaged, forged != 0);
    }
    EXPECT_EQ(counter.controls, 1);
}

} // namespace
} // namespace mpisecure
