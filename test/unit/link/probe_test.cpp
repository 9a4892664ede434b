// How a dead RDMA link is told from a peer that is only away.
#include "base/io.h"
#include "link/rdma/ack_watch.h"
#include "link/tcp/probe_port.h"
#include "net/tcp_address.h"
#include "support.h"

namespace mpisecure {
namespace {

constexpr int kNoVerdict = -1;

// The round in which a link without acknowledgements is given up.
int round_of_verdict(AckWatch::Peer peer, std::initializer_list<Liveness> answers_in_turn) {
    AckWatch watch;
    for (std::size_t round = 1; round < 1000; ++round) {
        watch.note_round_without_one();
        if (watch.judge(answers_in_turn.begin()[round % answers_in_turn.size()], peer) != nullptr)
            return static_cast<int>(round);
    }
    return kNoVerdict;
}

TEST(AckWatchVerdict, NeverFallsOnAPeerThatIsAway) {
    for (const bool foreign : {false, true})
        for (const bool adapter : {false, true})
            EXPECT_EQ(round_of_verdict({foreign, adapter}, {Liveness::away, Liveness::silent}),
                      kNoVerdict);
}

TEST(AckWatchVerdict, FallsBetweenOneTimeoutAndTwoOnADeadLink) {
    constexpr int kTimeout = liveness::kAckRounds;
    EXPECT_EQ(round_of_verdict({false, true}, {Liveness::polling}), 2 * kTimeout - 1);
    EXPECT_EQ(round_of_verdict({false, false}, {Liveness::silent}), 2 * kTimeout - 1);
    EXPECT_EQ(round_of_verdict({true, true}, {Liveness::silent}), 2 * kTimeout - 1);
    EXPECT_NE(round_of_verdict({false, false}, {Liveness::polling, Liveness::away}), kNoVerdict);
}

TEST(AckWatchVerdict, IsLeftToTheAdapterAndTheLauncherWhereTheyCanGiveIt) {
    EXPECT_EQ(round_of_verdict({false, true}, {Liveness::silent}), kNoVerdict);
    EXPECT_EQ(round_of_verdict({false, false}, {Liveness::gone}), kNoVerdict);
}

TEST(AckWatchVerdict, IsPutOffByEachAcknowledgement) {
    AckWatch watch;
    for (int round = 1; round < 1000; ++round) {
        watch.note_round_without_one();
        ASSERT_EQ(watch.judge(Liveness::polling, {}), nullptr);
        if (round % (liveness::kAckRounds + 4) == 0)
            watch.note_acknowledgement();
    }
}

class Probes : public testing::Test {
  protected:
    // On loopback the kernel nearly always answers within the call, but need not.
    testing::AssertionResult answer_is(Liveness expected, const std::function<void()>& meanwhile) {
        for (const Deadline limit = deadline_in(std::chrono::seconds(30));
             std::chrono::steady_clock::now() < limit;) {
            const auto probe = asker->probe(asker->target_at(address));
            meanwhile();
            if (probe->answer() == expected)
                return testing::AssertionSuccess();
        }
        return testing::AssertionFailure() << "it never gave that answer";
    }

    TcpOptions options{.interfaces = {"lo"}};
    std::unique_ptr<ProbePort> asker = make_tcp_probe_port(options, 1);
    std::unique_ptr<ProbePort> peer = make_tcp_probe_port(options, 1);
    Buffer address = peer->address();
};

TEST_F(Probes, TellAwayFromPollingFromGone) {
    EXPECT_TRUE(answer_is(Liveness::away, [] {}));
    EXPECT_TRUE(answer_is(Liveness::polling, [this] { peer->answer_probes(); }));
    peer.reset();
    EXPECT_TRUE(answer_is(Liveness::gone, [] {}));
}

TEST_F(Probes, LeaveAShortRangeOfPortsToTheLinksAndStillFindTheHost) {
    options.ports.first = net::TcpAddress::decode(address).port;
    options.ports.second = static_cast<std::uint16_t>(options.ports.first + 3);
    peer.reset();
    EXPECT_NE(net::TcpAddress::decode(make_tcp_probe_port(options, 2)->address()).port, 0);
    peer = make_tcp_probe_port(options, 3);
    address = peer->address();
    EXPECT_EQ(net::TcpAddress::decode(address).port, 0);
    EXPECT_TRUE(answer_is(Liveness::away, [this] { peer->answer_probes(); }));
}

} // namespace
} // namespace mpisecure
