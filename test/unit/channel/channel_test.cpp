#include "channel/opener.h"
#include "channel/sealer.h"
#include "keys/key_schedule.h"
#include "support.h"

namespace mpisecure {
namespace {

constexpr RekeyLimits kNever = {SIZE_MAX, SIZE_MAX};

class Channel : public testing::Test {
  protected:
    static Buffer seal(Sealer& with, ConstBytes text, ConstBytes card = {}) {
        auto record = with.seal(RecordKind::frames, card, text);
        Buffer bytes(record.size());
        record.write_to(bytes);
        return bytes;
    }

    static Record parsed(const Buffer& bytes) {
        Record record;
        parse_record(bytes, record);
        return record;
    }

    static Buffer deliver(Opener& to, const Buffer& bytes) {
        const Record record = parsed(bytes);
        Buffer text(record.ciphertext.size());
        to.open(record, text);
        return text;
    }

    Sealer sealer(RekeyLimits limits) { return {*provider, secret_of(1), {9, 3}, limits}; }
    Opener opener() { return {*provider, secret_of(1)}; }

    std::unique_ptr<Provider> provider = make_sodium_provider();
    Buffer scratch = Buffer(kMaxPlaintextSize);
};

// doc/protocol.md has this record.
TEST_F(Channel, GivesTheDocumentedRecord) {
    Sealer from = sealer(kNever);
    seal(from, bytes_of("first"));
    EXPECT_EQ(seal(from, bytes_of("hello")),
              from_hex("255f477fe7e7241af729b86928661db61ea9448999090000000000000003000000000000000"
                       "100000000000000"));
}

TEST_F(Channel, RefusesAnyChangedBitAtOnceAndThenEverything) {
    Sealer from = sealer(kNever);
    const Buffer record = seal(from, noise(20, 1), bytes_of("card"));
    for (std::size_t bit = 0; bit < record.size() * 8; ++bit) {
        Buffer changed = record;
        changed[bit / 8] ^= static_cast<Byte>(1 << bit % 8);
        Opener to = opener();
        ASSERT_THROW(deliver(to, changed), Malformed) << bit;
        if (bit == 0) {
            EXPECT_TRUE(fails_with({"ended"}, [&] { deliver(to, record); }));
        }
    }
    Opener to = opener();
    EXPECT_NO_THROW(deliver(to, record));
}

TEST_F(Channel, RefusesARecordOfAnyOtherLength) {
    Sealer from = sealer(kNever);
    const Buffer record = seal(from, noise(20, 1));
    for (std::size_t cut = 1; cut <= record.size(); ++cut) {
        for (const ConstBytes part :
             {ConstBytes(record).subspan(cut), ConstBytes(record).first(cut - 1)}) {
            Opener to = opener();
            ASSERT_THROW(deliver(to, copy_of(part)), Malformed) << cut;
        }
    }
    Buffer longer = record;
    longer.insert(longer.begin(), kMaxPlaintextSize, 0);
    EXPECT_TRUE(fails_with({"too long"}, [&] { parsed(longer); }));
}

TEST_F(Channel, RefusesAReplayAndAGap) {
    Sealer from = sealer(kNever);
    const std::array records = {seal(from, noise(8, 1)), seal(from, noise(8, 2))};
    Opener to = opener();
    deliver(to, records[0]);
    EXPECT_TRUE(fails_with({"repeat"}, [&] { deliver(to, records[0]); }));
    Opener other = opener();
    EXPECT_TRUE(fails_with({"out of sequence"}, [&] { deliver(other, records[1]); }));
}

TEST_F(Channel, FollowsTheSendersRekeys) {
    for (unsigned records = 1; records < 8; ++records) {
        Sealer from = sealer({1000, records});
        Opener to = opener();
        for (std::size_t i = 0; i < 60; ++i)
            ASSERT_EQ(deliver(to, seal(from, noise(1 + i * 11, i))), noise(1 + i * 11, i));
    }
}

TEST_F(Channel, ReplacesItsKeyByRecordsAndByBytes) {
    for (const RekeyLimits limits : {RekeyLimits{SIZE_MAX, 2}, RekeyLimits{20, SIZE_MAX}}) {
        Sealer from = sealer(limits);
        seal(from, noise(10, 1));
        EXPECT_EQ(parsed(seal(from, noise(10, 1))).header.epoch, 0);
        const Buffer third = seal(from, noise(10, 1));
        const Record record = parsed(third);
        EXPECT_EQ(record.header.epoch, 1);
        auto opens_with = [&](const Secret& key) {
            return provider->open({key.view(), nonce_of(2), record.associated, record.ciphertext},
                                  record.tag(), scratch.data());
        };
        EXPECT_FALSE(opens_with(secret_of(1)));
        EXPECT_TRUE(opens_with(next_key(secret_of(1))));
    }
}

TEST_F(Channel, NeverRunsTheCipherTwiceWithOneNonce) {
    Sealer from = sealer(kNever);
    auto record = from.seal(RecordKind::frames, {}, bytes_of("text"));
    Buffer bytes(record.size());
    record.write_to(bytes);
    EXPECT_THROW(record.write_to(bytes), Error);
}

} // namespace
} // namespace mpisecure
