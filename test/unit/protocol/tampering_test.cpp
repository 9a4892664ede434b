// Engines under a network, a process manager or a peer that misbehaves.
#include "simulated_window.h"

#include <utility>

namespace mpisecure {
namespace {

class Tampering : public testing::Test {
  protected:
    // Changes the first bit of the first record of at least this size.
    void damage_a_record_of(std::size_t size) {
        network.tap = [size, done = false](Buffer& record) mutable {
            if (record.size() >= size && !std::exchange(done, true))
                record[0] ^= 1;
        };
    }

    // From rank 0 to rank 1, under the real key.
    void send_frames(const Buffer& plaintext) {
        auto record = job[0].engine.peer(1).sealer.seal(RecordKind::frames, {}, plaintext);
        Buffer bytes(record.size());
        record.write_to(bytes);
        inject(bytes);
    }

    // Rank 2 carries the bytes to rank 1, in place of a record of its own.
    void inject(const Buffer& bytes) {
        network.tap = [&](Buffer& record) { record = bytes; };
        job[2].send(1, 99, {});
        network.tap = nullptr;
    }

    Buffer capture(Process& from, std::uint32_t to) {
        Buffer seen;
        network.tap = [&](Buffer& record) { seen = record; };
        from.send(to, 0, noise(8, 1));
        network.tap = nullptr;
        return seen;
    }

    testing::AssertionResult ends_with(std::initializer_list<std::string_view> parts) {
        return fails_with(parts, [this] { job.settle(); });
    }

    Network network{1};
    Job job{3, default_settings()};
};

bool contains(const Buffer& bytes, const Buffer& part) {
    return std::search(bytes.begin(), bytes.end(), part.begin(), part.end()) != bytes.end();
}

TEST_F(Tampering, NeitherPayloadNorEnvelopeIsOnTheWire) {
    Buffer wire;
    network.tap = [&](Buffer& record) { wire.insert(wire.end(), record.begin(), record.end()); };
    for (const std::size_t size : {std::size_t{100}, 100 * kKiB}) {
        job[0].send(1, 0x51525354, Buffer(size, 'S'));
        job[1].receive(0, kAny, size);
    }
    job.settle();
    EXPECT_TRUE(contains(wire, from_hex("000000c0"))) << "the clear header";
    EXPECT_FALSE(contains(wire, Buffer(6, 'S')));
    EXPECT_FALSE(contains(wire, from_hex("54535251")));
}

TEST_F(Tampering, AnyChangedBitIsAnAuthenticationErrorAndDeliversNothing) {
    const std::size_t size = capture(job[0], 1).size();
    for (std::size_t bit = 0; bit < size * 8; ++bit) {
        network.transports.clear();
        Job pair(2, default_settings());
        network.tap = [bit](Buffer& record) { record[bit / 8] ^= static_cast<Byte>(1 << bit % 8); };
        const Transfer& receive = pair[1].receive(kAny, kAny, 8);
        pair[0].send(1, 0, noise(8, 1));
        const bool in_rank = bit / 8 >= size - kCompactHeaderSize;
        ASSERT_TRUE(
            fails_with({"authentication", in_rank ? "from rank" : "from rank 0", "to rank 1"},
                       [&] { pair.settle(); }))
            << bit;
        ASSERT_TRUE(!receive.done && receive.bytes == Buffer(8, 0xEE)) << bit;
    }
}

TEST_F(Tampering, AFailureEndsTheEngine) {
    damage_a_record_of(1);
    job[0].send(1, 0, noise(8, 1));
    EXPECT_TRUE(ends_with({"authentication"}));
    network.tap = [](Buffer& /*record*/) { ADD_FAILURE() << "it went on sending"; };
    EXPECT_TRUE(fails_with({"authentication"}, [this] { job[1].engine.progress(); }));
    EXPECT_TRUE(fails_with({"authentication"}, [this] { job[1].send(0, 0, {}); }));
}

TEST_F(Tampering, DamagedBulkDataIsWipedFromAReceiveBuffer) {
    network.longest_delay = 0;
    damage_a_record_of(20 * kKiB);
    const Transfer& receive = job[1].receive(0, 0, 20 * kKiB);
    job[0].send(1, 0, noise(20 * kKiB, 1));
    EXPECT_TRUE(ends_with({"authentication", "rank 0", "rank 1"}));
    EXPECT_TRUE(!receive.done && receive.bytes == Buffer(20 * kKiB));
}

TEST_F(Tampering, DamagedBulkDataNeverTouchesAWindow) {
    network.longest_delay = 0;
    damage_a_record_of(20 * kKiB);
    SimulatedWindows windows(job, {.size = 20 * kKiB});
    const Buffer before = windows[1].contents();
    windows[0]->lock(1, MPISECURE_UNCHECKED);
    windows[0].put(1, 0, noise(20 * kKiB, 7));
    EXPECT_TRUE(ends_with({"authentication"}));
    EXPECT_TRUE(windows[1].contents() == before);
}

TEST_F(Tampering, AReplayIsRefused) {
    inject(capture(job[0], 1));
    EXPECT_TRUE(ends_with({"authentication", "from rank 0 to rank 1"}));
}

TEST_F(Tampering, ARecordForAnotherRankIsRefused) {
    inject(capture(job[0], 2));
    EXPECT_TRUE(ends_with({"authentication", "from rank 0 to rank 1"}));
}

TEST_F(Tampering, AReflectedRecordIsRefused) {
    inject(capture(job[1], 0));
    EXPECT_TRUE(ends_with({"authentication", "from rank 1 to rank 1"}));
}

TEST_F(Tampering, ARecordOfAnEarlierRunIsRefused) {
    Job earlier(3, default_settings());
    inject(capture(earlier[0], 1));
    EXPECT_TRUE(ends_with({"authentication", "tag"}));
}

TEST_F(Tampering, ASwappedCardIsRefused) {
    job.cards[1] = job.cards[2];
    EXPECT_TRUE(fails_with({"authentication", "card of rank 1", "at rank 0"},
                           [this] { job[0].send(1, 0, {}); }));
}

TEST_F(Tampering, ACardOfAnotherSecretIsRefused) {
    Job other(3, default_settings(), "job", 2);
    EXPECT_TRUE(fails_with({"authentication", "another job", "no key file"},
                           [&] { job[0].meet(other[1]); }));
}

TEST_F(Tampering, AfterShutdownAStrangersRecordFetchesNoCard) {
    Job twin(3, default_settings()); // its ranks have the same names, and it is never polled
    const Buffer record = capture(twin[2], 1);
    ASSERT_TRUE(job.shut_down());
    const std::size_t fetched = job.cards_fetched;
    network.tap = [&](Buffer& each) { each = record; };
    job[0].send(1, 0, {});
    EXPECT_TRUE(ends_with({"authentication", "ended"}));
    EXPECT_EQ(job.cards_fetched, fetched);
}

class BrokenPeer : public Tampering, public testing::WithParamInterface<const char*> {};

TEST_P(BrokenPeer, IsNamedAndNotObeyed) {
    send_frames(from_hex(GetParam()));
    EXPECT_TRUE(ends_with({"from rank 0", "breaks the protocol"}));
}

INSTANTIATE_TEST_SUITE_P(
    Frames, BrokenPeer,
    testing::Values("00", "ff", "0201", // unknown types, and a frame cut short
                    "01ff000000000000000000000000000000"
                    "00",                                     // acknowledges too much
                    "020100000000000000ffffffff0000000000",   // a negative tag
                    "02010000000000000000000000001000000055", // less payload than it says
                    "04ffffffff000000000000000000000000",     // a CTS for no RTS
                    "05ffffff7f",                             // data for no receive
                    "060100ffff0000000000000000",             // a size claim cut short
                    "0800000000",                             // cancelled unasked
                    "0c0100000000000000000000000000000100",   // a long message without a grant
                    "0dffffffff",                             // asks for too much
                    "0e0100000001",                           // an answer to no limit request
                    "10",                                     // releases unasked
                    "0a01",                                   // a wave result out of turn
                    "0b"));                                   // a disconnect within one world

} // namespace
} // namespace mpisecure
