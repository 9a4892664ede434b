// Forwarded blocks and bundles, on a network that reads and alters them.
#include "coll/bundles.h"
#include "collective_calls.h"

#include <set>

namespace mpisecure {
namespace {

TEST_F(Collectives, NoKeyAndNonceRepeatWhenAContextIsReused) {
    std::set<std::pair<Buffer, Nonce>> used;
    on_seal = [&](const AeadInput& input) {
        EXPECT_TRUE(used.emplace(copy_of(input.key), input.nonce).second);
    };
    Job job(3, settings);
    for (int reuse = 0; reuse < 3; ++reuse) {
        Communicator communicator(job, {0, 1, 2});
        for (const Way way : {kRelayedBcast, kDirectAllgather, kRingAllgather})
            Round(communicator, way, 300 * kKiB).finish();
    }
    EXPECT_GT(used.size(), 500U);
}

TEST_F(Collectives, NeitherPayloadNorItsKeyIsOnTheWire) {
    Buffer key;
    Buffer wire;
    on_seal = [&](const AeadInput& input) {
        key = input.text.size() == 999 ? copy_of(input.key) : key;
    };
    network.tap = [&](Buffer& record) { wire.insert(wire.end(), record.begin(), record.end()); };
    Job job(4, settings);
    Communicator communicator(job, {0, 1, 2, 3});
    Round round(communicator, kRelayedBcast, 999);
    round.finish();
    auto on_wire = [&](ConstBytes part) {
        return std::search(wire.begin(), wire.end(), part.begin(), part.end()) != wire.end();
    };
    EXPECT_TRUE(key.size() == kKeySize && on_wire(ConstBytes(job.cards[0]).subspan(4, 12)));
    EXPECT_FALSE(on_wire(key) || on_wire(ConstBytes(round.incoming(0)).first(16)));
}

// Rank 1 passes the block on before it has opened it.
TEST_F(Collectives, AnyDamageToAForwardingRecordEndsTheJobAndDeliversNothing) {
    constexpr std::size_t kBlock = 40;
    constexpr std::size_t kForwardingSize = kBlock + kTagSize + forwarding_record_size(kTagSize);
    for (std::size_t damage = 0; damage < 2 * kForwardingSize; ++damage) {
        network.transports.clear();
        Job job(4, settings);
        Communicator communicator(job, {0, 1, 2, 3});
        network.tap = [=](Buffer& record) {
            if (record.size() == kForwardingSize && damage < kForwardingSize)
                record[damage] ^= static_cast<Byte>(1 << damage % 8);
            else if (record.size() == kForwardingSize)
                record.erase(record.begin() + static_cast<long>(damage - kForwardingSize));
        };
        Round round(communicator, kRelayedBcast, kBlock);
        ASSERT_TRUE(fails_with({"authentication"}, [&] { round.finish(); })) << damage;
        for (const Rank rank : {1U, 2U, 3U})
            ASSERT_TRUE(round.incoming(rank) == Buffer(kBlock, 0xEE) ||
                        round.incoming(rank) == Buffer(kBlock));
    }
}

TEST_F(Collectives, ABlockReplayedInAnotherCallIsRefused) {
    Job job(2, settings);
    Communicator communicator(job, {0, 1});
    Buffer first;
    network.tap = [&](Buffer& record) {
        if (record.size() > 999 && first.empty())
            first = record;
        else if (record.size() > 999)
            copy_bytes(Bytes(first).first(999 + kTagSize), record.data());
    };
    Round(communicator, kRelayedBcast, 999).finish();
    Round again(communicator, kRelayedBcast, 999);
    EXPECT_TRUE(fails_with({"authentication", "from rank 0 to rank 1"}, [&] { again.finish(); }));
}

TEST_F(Collectives, ASharedBlockHoldsNoPlaintextAndDamageToItIsFound) {
    network.ranks_per_node = 2;
    Job job(2, settings);
    Communicator communicator(job, {0, 0});
    Buffer earlier;
    network.tap_attachment = [&](Bytes block) { earlier = copy_of(block); };
    Round first(communicator, kRelayedBcast, 999);
    first.finish();
    const ConstBytes secret = ConstBytes(first.incoming(0)).first(16);
    ASSERT_EQ(earlier.size(), 999 + kTagSize);
    EXPECT_EQ(std::search(earlier.begin(), earlier.end(), secret.begin(), secret.end()),
              earlier.end());

    // The same block, as an earlier call sealed it.
    network.tap_attachment = [&](Bytes block) { copy_bytes(earlier, block.data()); };
    Round round(communicator, kRelayedBcast, 999);
    EXPECT_TRUE(fails_with({"authentication"}, [&] { round.finish(); }));
    EXPECT_EQ(round.incoming(1), Buffer(999));
}

TEST(ForwardedBlock, OpensOnlyUnderItsOwnLabel) {
    BlockPool pool(64);
    const auto provider = make_sodium_provider();
    Secret chain = secret_of(1);
    ForwardedBlock forwarded(pool, 5 + kTagSize);
    forwarded.take_key(chain);
    forwarded.seal(*provider, {1, 2, 3, 4}, bytes_of("hello"));
    Buffer text(5);
    for (const BlockLabel label :
         {BlockLabel{9, 2, 3, 4}, {1, 9, 3, 4}, {1, 2, 9, 4}, {1, 2, 3, 9}})
        EXPECT_TRUE(!forwarded.open(*provider, label, text) && text == Buffer(5));
    EXPECT_TRUE(forwarded.open(*provider, {1, 2, 3, 4}, text) &&
                text == copy_of(bytes_of("hello")));
    EXPECT_NE(copy_of(chain.view()), Buffer(kKeySize, 1));
}

TEST_F(Collectives, ABlockThatIsDamagedOnItsWayToAGatewayReachesNoRankOfThatNode) {
    Job job = job_on({0, 1, 1, 1});
    Communicator communicator(job, network.nodes);
    network.tap = [](Buffer& record) {
        if (record.size() > 999)
            ++record[0];
    };
    Round round(communicator, kRelayedBcast, 999);
    EXPECT_TRUE(fails_with({"authentication"}, [&] { round.finish(); }));
    for (const Rank rank : {1U, 2U, 3U})
        EXPECT_TRUE(round.incoming(rank) == Buffer(999, 0xEE) ||
                    round.incoming(rank) == Buffer(999));
}

TEST_F(Collectives, ABundleThatBreaksItsFormatEndsTheJob) {
    // A count, and then an origin, a destination, a size and marks.
    for (const char* hex : {"", "00000000", "ffffffff",
                            "01000000"
                            "09000000"
                            "01000000"
                            "00000000"
                            "00",
                            "01000000"
                            "00000000"
                            "09000000"
                            "00000000"
                            "00",
                            "01000000"
                            "00000000"
                            "01000000"
                            "09000000"
                            "00",
                            "01000000"
                            "00000000"
                            "01000000"
                            "00000000"
                            "0000"}) {
        Job job = job_on({0, 1});
        Communicator communicator(job, network.nodes);
        const mpisecure_arguments none{};
        const Thresholds thresholds;
        Call call(
            {job[0].engine, communicator.types[0], communicator.views[0], none, thresholds, 0});
        Buffer bundle = from_hex(hex);
        Pending pending = 0;
        call.send(1, {MessageKind::bundle, 0}, Bytes(bundle), pending);
        Round round(communicator, kAlltoall, 8);
        round.enter(1);
        EXPECT_TRUE(fails_with({"breaks the protocol"}, [&] { round.poll(100); })) << hex;
    }
}

} // namespace
} // namespace mpisecure
