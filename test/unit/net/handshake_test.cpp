// The handshake of a control connection, and whom an acceptor admits. link/tcp_test.cpp and
// link/tcp_tampering_test.cpp try the same code over TCP.
#include "base/io.h"
#include "launcher/control/control_connection.h"
#include "net/acceptor.h"
#include "net/connector.h"
#include "net/listening_sockets.h"
#include "support.h"

namespace mpisecure::net {
namespace {

constexpr std::chrono::seconds kAMinute{60};

HandshakeKeys admitting(Purpose purpose, Secret key) {
    HandshakeKeys keys;
    keys.emplace(purpose, std::move(key));
    return keys;
}

template <class Message>
Message with_bit_flipped(Message message, std::size_t bit) {
    message.at(bit / 8) ^= static_cast<Byte>(1 << bit % 8);
    return message;
}

// doc/protocol.md has these values.
TEST(Handshake, GivesTheDocumentedKeys) {
    const HandshakeKeys keys = admitting(Purpose::control, control_key(secret_of(1), 4));
    Handshake proxy(keys.at(Purpose::control), {Purpose::control, 0, {4, 5}, 1}, secret_of(2));
    const Handshake mpiexec = Handshake::answer(proxy.hello_message(), keys, secret_of(3)).value();
    ASSERT_TRUE(proxy.take_challenge(mpiexec.challenge()));
    EXPECT_TRUE((mpiexec.hello().sender == ProcessId{4, 5}));
    const PairKeys at_proxy = proxy.keys();
    const PairKeys at_mpiexec = mpiexec.keys();
    for (const Secret* key : {&at_proxy.sending, &at_mpiexec.receiving})
        EXPECT_EQ(hex_of(key->view()),
                  "1f3e46033e8216d0fff31e58dc1a21339d8712c54d0009a633369be49d179dde");
    for (const Secret* key : {&at_proxy.receiving, &at_mpiexec.sending})
        EXPECT_EQ(hex_of(key->view()),
                  "eda248453b23af5c00449eaf609f8542389cf9b4389fc45f9d072d54280ce90f");
}

TEST(Handshake, RefusesAnyChangedBitAnotherPurposeAndAnAnswerToAnotherHello) {
    const Secret key = secret_of(1);
    const HandshakeKeys keys = admitting(Purpose::control, secret_of(1));
    Handshake proxy(key, {Purpose::control, 0, {0, 1}, 1});
    for (std::size_t bit = 0; bit < sizeof(Handshake::HelloMessage) * 8; ++bit)
        ASSERT_FALSE(Handshake::answer(with_bit_flipped(proxy.hello_message(), bit), keys)) << bit;
    EXPECT_FALSE(
        Handshake::answer(proxy.hello_message(), admitting(Purpose::link_in_job, secret_of(1))));
    const auto challenge = Handshake::answer(proxy.hello_message(), keys).value().challenge();
    for (std::size_t bit = 0; bit < sizeof challenge * 8; ++bit)
        ASSERT_FALSE(proxy.take_challenge(with_bit_flipped(challenge, bit))) << bit;
    EXPECT_FALSE(Handshake(key, proxy.hello()).take_challenge(challenge));
    EXPECT_TRUE(proxy.take_challenge(challenge));
}

class AcceptorOfProxies : public testing::Test, Acceptor::Owner {
  protected:
    AcceptorOfProxies() { acceptor_.admit(Purpose::control, control_key(secret_of(1), 0)); }

    Call call_with(const Secret& with, std::uint32_t proxy, std::uint64_t attempt) {
        return {visit(), Handshake(with, {Purpose::control, 0, {0, proxy}, attempt}), kAMinute};
    }

    Descriptor visit() {
        std::array<int, 2> ends{};
        checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()));
        acceptor_.adopt(Descriptor(ends[0]));
        return Descriptor(ends[1]);
    }

    // Lets the acceptor act on all that has been sent.
    void settle() {
        acceptor_.step(events_);
        events_.wake_by(events_.now());
        events_.wait();
        acceptor_.step(events_);
    }

    bool is_admitted(Call call) try {
        for (int message = 0; message < 2; ++message)
            if (settle(), call.read())
                return true;
        ADD_FAILURE() << "it was neither admitted nor refused";
        return false;
    } catch (const Error&) {
        return false;
    }

    std::string heard(const Descriptor& socket) {
        settle();
        Buffer bytes(100);
        const ssize_t size = recv(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        return size > 0 ? "an answer" : size < 0 && errno == EAGAIN ? "nothing" : "closed";
    }

    const Secret key = control_key(secret_of(1), 0);

  private:
    bool admits(ProcessId peer) override { return !admitted_.contains(peer); }
    void accepted(ProcessId peer, Connection connection) override {
        admitted_.emplace(peer, std::move(connection));
    }

    Acceptor acceptor_{*this, {UINT64_MAX, 0}, kAMinute};
    PollSet events_;
    std::map<ProcessId, Connection> admitted_;
};

TEST_F(AcceptorOfProxies, AdmitsEachOnceAndOnlyToItsOwnGroup) {
    const Secret of_another_group = control_key(secret_of(1), 1);
    EXPECT_FALSE(is_admitted(call_with(of_another_group, 7, 1)));
    EXPECT_TRUE(is_admitted(call_with(key, 7, 1)));
    EXPECT_FALSE(is_admitted(call_with(key, 7, 2)));
    EXPECT_TRUE(is_admitted(call_with(key, 8, 1)));
}

TEST_F(AcceptorOfProxies, GivesNothingToAnotherSecretOrToNoise) {
    const Secret other = control_key(secret_of(2), 0);
    EXPECT_EQ(heard(call_with(other, 0, 1).socket), "closed");
    const Descriptor stray = visit();
    send_all(stray.get(), noise(sizeof(Handshake::HelloMessage), 1));
    EXPECT_EQ(heard(stray), "closed");
}

TEST_F(AcceptorOfProxies, IsNotFooledOrBlockedByAStolenHello) {
    const Call thief = call_with(key, 7, 1);
    EXPECT_EQ(heard(thief.socket), "an answer");
    const Descriptor replayer = visit();
    send_all(replayer.get(), thief.handshake.hello_message());
    EXPECT_EQ(heard(replayer), "closed");
    EXPECT_TRUE(is_admitted(call_with(key, 7, 2)));
    EXPECT_EQ(heard(thief.socket), "closed");
}

TEST_F(AcceptorOfProxies, KeepsAllThatMpiexecHasForkedHoweverLongTheyAreSilent) {
    Descriptor first = visit();
    std::vector<Descriptor> crowd(4 * Acceptor::kMostStrangers);
    std::ranges::generate(crowd, [this] { return visit(); });
    EXPECT_EQ(heard(first), "nothing");
    EXPECT_TRUE(is_admitted(
        {std::move(first), Handshake(key, {Purpose::control, 0, {0, 1}, 1}), kAMinute}));
}

TEST(ConnectorOfAProxy, CallsAgainWhenStrangersHaveCrowdedItOut) {
    const std::vector loopback = {IpAddress::parse("127.0.0.1").value()};
    ListeningSockets port(loopback, {}, "");
    port.listen();
    Connector connector({0, 1}, {Purpose::control, secret_of(1), {loopback, port.address().port}},
                        kAMinute);
    PollSet events;
    for (int dropped = 0; dropped < 3; events.wait()) {
        ASSERT_FALSE(connector.step(events));
        dropped += accept_from(port.sockets()[0]) ? 1 : 0;
        events.add(port.sockets()[0], POLLIN);
    }
}

} // namespace
} // namespace mpisecure::net
