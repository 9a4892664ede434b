// The rules of link/link.h, for every kind of link. All ends are in this one process.
#include "link/shm/shm_transport.h"
#include "link/tcp/tcp_transport.h"
#include "rdma_support.h"
#include "simulated_link.h"

namespace mpisecure {
namespace {

template <class Way, class Outgoing>
constexpr bool kTakes = requires(Way& link, Outgoing record) {
    link.commit(record);
};
static_assert(kTakes<Link, SealedRecord> && kTakes<LocalLink, ClearRecord> &&
              !kTakes<Link, ClearRecord> &&
              !std::is_constructible_v<SealedRecord, ConstBytes, const SharedBlock*>);

std::unique_ptr<Transport> make_transport(std::string_view kind) {
    if (kind == "simulated")
        return make_simulated_transport();
    if (kind == "shm")
        return make_shm_transport(false);
    if (kind == "tcp") {
        TcpOptions options;
        options.interfaces = {"lo"};
        return make_tcp_transport(options);
    }
    // The RDMA link needs no adapter to run on UCX's TCP or shared memory.
    const char* const transports = kind == "ucx_posix"            ? "posix"
                                   : kind == "adapter_datagram"   ? "ud"
                                   : kind == "adapter_connection" ? "rc"
                                                                  : "tcp";
    return make_rdma_transport(transports, kind.ends_with("datagram") ? 0 : 8);
}

class LinkContract : public testing::TestWithParam<std::string_view> {
  protected:
    std::unique_ptr<LinkEnd> make_end(std::uint32_t rank) {
        return std::make_unique<LinkEnd>(make_transport(GetParam()), rank);
    }

    void send(std::size_t text_size) {
        ASSERT_TRUE(
            poll_until({from.get(), to.get()}, [&] { return from->try_send(link, text_size); }));
    }
    [[nodiscard]] bool all_arrived() const {
        return to->arrived[from->id()].size() == from->sealer.next_sequence();
    }
    void expect_all() {
        ASSERT_TRUE(poll_until({from.get(), to.get()}, [&] { return all_arrived(); }));
        EXPECT_TRUE(to->has_all_of(*from));
    }

    Deadline began = deadline_in({});
    Network network{1};
    std::unique_ptr<LinkEnd> from = make_end(0);
    std::unique_ptr<LinkEnd> to = make_end(1);
    Link& link = from->connect(*to);
};

TEST_P(LinkContract, CarriesRecordsOfEverySizeOnceAndUnchanged) {
    EXPECT_TRUE(from->transport->reaches(to->transport->address()));
    const std::size_t usual = link.record_sizes().usual;
    const std::array<std::size_t, 8> sizes = {1,         23,
                                              16 * kKiB, 17 * kKiB,
                                              usual,     std::min(usual + kKiB, kMaxPlaintextSize),
                                              70 * kKiB, kMaxPlaintextSize};
    for (std::size_t i = 0; i < 120; ++i)
        send(sizes.at(i % sizes.size()));
    expect_all();
    EXPECT_FALSE(link.name().empty());
}

TEST_P(LinkContract, CarriesTheLargestRecord) {
    Bytes room;
    const Buffer card(kMaxCrossJobCardSize, 1);
    const Buffer text = noise(kMaxPlaintextSize, 0);
    ASSERT_TRUE(poll_until({from.get(), to.get()}, [&] {
        return !(room = link.reserve(record_size(card.size(), text.size()))).empty();
    }));
    link.commit(from->sealer.seal(RecordKind::bulk, card, text).write_to(room));
    expect_all();
}

TEST_P(LinkContract, WorksInBothDirectionsAndFromSeveralSenders) {
    const auto third = make_end(2);
    const std::array<std::pair<LinkEnd*, Link*>, 3> senders = {
        {{from.get(), &link},
         {to.get(), &to->connect(*from)},
         {third.get(), &third->connect(*to)}}};
    for (std::size_t i = 0; i < 600; ++i) {
        const auto& sender = senders.at(i % 3);
        ASSERT_TRUE(poll_until({from.get(), to.get(), third.get()}, [&] {
            return sender.first->try_send(*sender.second, 1 + i * i % 30000);
        }));
    }
    ASSERT_TRUE(poll_until({from.get(), to.get(), third.get()}, [&] {
        return all_arrived() && to->arrived[third->id()].size() == 200 &&
               from->arrived[to->id()].size() == 200;
    }));
    EXPECT_TRUE(to->has_all_of(*from) && to->has_all_of(*third) && from->has_all_of(*to));
}

TEST_P(LinkContract, KeepsTheOrderOfRoomsThatAreReservedTogether) {
    for (std::size_t round = 0; round < 30; ++round) {
        std::vector<Bytes> rooms;
        for (std::size_t i = round; i < round + 4; ++i)
            if (const Bytes room = link.reserve(i % 3 == 0 ? 100 : 40 * kKiB); !room.empty())
                rooms.push_back(room);
        EXPECT_GT(rooms.size(), 1U);
        for (const Bytes room : rooms)
            link.commit(from->seal_next(room));
        expect_all();
    }
}

// From before it has connected, and with as much as it will take.
TEST_P(LinkContract, WakesBothEndsUntilWhatIsCommittedHasArrived) {
    while (from->sealer.next_sequence() < 1000 && from->try_send(link, 30 * kKiB)) {
    }
    EXPECT_GT(from->sealer.next_sequence(), 0U);
    while (!all_arrived()) {
        net::PollSet events;
        const bool wakes = from->transport->watch(events);
        events.wake_by(deadline_in(std::chrono::seconds(100)));
        if (to->transport->watch(events) && wakes)
            events.wait();
        ASSERT_LT(events.now(), began + std::chrono::seconds(100));
        from->poll();
        to->poll();
    }
    EXPECT_TRUE(to->has_all_of(*from));
}

using LinkWaking = LinkContract;

TEST_P(LinkWaking, LetsAReceiverSleepUntilARecordComes) {
    send(10);
    expect_all();
    for (int round = 0; round < 3; ++round) {
        net::PollSet events;
        ASSERT_TRUE(poll_until({from.get(), to.get()}, [&] {
            return link.drain() && to->transport->watch(events) && !events.look();
        }));
        ASSERT_TRUE(to->transport->watch(events));
        ASSERT_TRUE(from->try_send(link, 10));
        EXPECT_TRUE(poll_until({}, [&] { return net::PollSet(events).look(); }));
        expect_all();
    }
}

TEST_P(LinkContract, RunsOutOfRoomForAStalledReceiverAndStillServesAnother) {
    network.full_one_in = 50;
    constexpr std::size_t kText = 60 * kKiB;
    for (int refusals = 0; refusals < 3; from->poll()) {
        ASSERT_LT(from->sealer.next_sequence() * kText, 64 * kMiB);
        refusals += from->try_send(link, kText) ? 0 : 1;
    }
    const auto third = make_end(2);
    Link& other = from->connect(*third);
    Sealer sealer = from->sealer_for_another_peer();
    for (std::size_t i = 0; i < 50; ++i) {
        Bytes room;
        ASSERT_TRUE(poll_until({from.get(), third.get()}, [&] {
            return !(room = other.reserve(record_size(0, kText))).empty();
        }));
        other.commit(sealer.seal(RecordKind::bulk, {}, noise(kText, i)).write_to(room));
    }
    EXPECT_TRUE(poll_until({from.get(), third.get()},
                           [&] { return third->arrived[from->id()].size() == 50; }));
    expect_all();
}

using LinkLoans = LinkContract;

TEST_P(LinkLoans, WhatItLendsStaysAsItWasWhileMoreArrives) {
    // The RDMA link lends only a record that is one segment of a connection.
    for (std::size_t i = 0; i < 10; ++i) {
        send(10);
        ASSERT_TRUE(poll_until({from.get(), to.get()}, [&] { return link.drain(); }));
    }
    to->borrowing = true;
    for (std::size_t i = 0; i < 24; ++i)
        send(i % 2 == 0 ? 40 * kKiB : 4 * kKiB);
    expect_all();
    to->borrowing = false;
    for (std::size_t i = 0; i < 100; ++i)
        send(40 * kKiB);
    expect_all();
    int loans = 0;
    for (const auto& [sequence, each] : to->arrived[from->id()]) {
        loans += each.loan ? 1 : 0;
        EXPECT_TRUE(!each.loan || copy_of(each.lent) == each.bytes) << sequence;
    }
    EXPECT_TRUE(loans > 0 || GetParam() == "tcp"); // which may have read them all into one buffer
}

TEST_P(LinkContract, PassesOnTheListenersError) {
    to->refusing = true;
    send(10);
    EXPECT_TRUE(fails_with({"refused"}, [&] { expect_all(); }));
}

TEST_P(LinkContract, OnceDrainedLosesNothingWhenTheSenderGoes) {
    for (std::size_t i = 0; i < 40; ++i)
        send(i % 2 == 0 ? 40 * kKiB : 100);
    ASSERT_TRUE(poll_until({from.get(), to.get()}, [&] { return link.drain(); }));
    link.close();
    from->transport.reset();
    ASSERT_TRUE(poll_until({to.get()}, [&] { return all_arrived(); }));
    EXPECT_TRUE(to->has_all_of(*from));
}

// Shared memory watches the peer's process, so shm_test.cpp does this with a real one.
TEST_P(LinkContract, SaysWhoseLinkHasFailed) {
    send(10);
    expect_all();
    EXPECT_TRUE(from->lost.empty());
    const std::unique_ptr<LinkEnd> gone = make_end(2);
    gone->transport.reset();
    Link* failed = &link;
    if (GetParam() == "shm")
        failed = &from->connect(*gone);
    else
        to->transport.reset();
    if (GetParam() != "shm" && GetParam() != "tcp" && GetParam() != "simulated") {
        from->try_send(link, 10); // the RDMA link watches only what it has sent
        EXPECT_FALSE(link.drain());
    }
    ASSERT_TRUE(poll_until({from.get()}, [&] { return !from->lost.empty(); }));
    EXPECT_EQ(from->lost.begin()->first, GetParam() == "shm" ? gone->id() : to->id());
    from->try_send(*failed, 10);
    EXPECT_TRUE(failed->drain());
}

TEST_P(LinkContract, IsSealedUnlessBothEndsAsk) {
    EXPECT_EQ(link.unsealed(), nullptr);
    send(10);
    expect_all();
    EXPECT_EQ(to->arrived[from->id()][0].protection, Protection::sealed);
}

std::string name_of_kind(const testing::TestParamInfo<std::string_view>& kind) {
    return std::string(kind.param);
}

INSTANTIATE_TEST_SUITE_P(Links, LinkContract,
                         testing::Values("simulated", "shm", "tcp", "datagram", "ucx"),
                         name_of_kind);
INSTANTIATE_TEST_SUITE_P(Links, LinkWaking, testing::Values("shm", "tcp", "datagram"),
                         name_of_kind);
INSTANTIATE_TEST_SUITE_P(Adapter, LinkContract,
                         with_adapter({"adapter_datagram", "adapter_connection"}), name_of_kind);
INSTANTIATE_TEST_SUITE_P(Adapter, LinkWaking, with_adapter({"adapter_datagram"}), name_of_kind);
INSTANTIATE_TEST_SUITE_P(Adapter, LinkLoans, with_adapter({"adapter_connection"}), name_of_kind);
// UCX's own TCP lends nothing.
INSTANTIATE_TEST_SUITE_P(Links, LinkLoans, testing::Values("simulated", "shm", "tcp", "ucx_posix"),
                         name_of_kind);

} // namespace
} // namespace mpisecure
