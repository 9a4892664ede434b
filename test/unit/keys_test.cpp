#include "keys/card_store.h"
#include "keys/job_secret.h"
#include "keys/key_schedule.h"
#include "support.h"

#include <fcntl.h>
#include <map>
#include <set>
#include <utility>

namespace mpisecure {
namespace {

Identity identity(std::uint32_t rank, Byte job_secret = 1, const std::string& job = "job") {
    return {secret_of(job_secret), {job, rank, 2}, bytes_of("address")};
}

TEST(Card, CarriesWhatWasIssued) {
    const Identity own = identity(1);
    const Card card = identity(0).verify(own.card().encoded());
    EXPECT_TRUE(card.id() == own.card().id());
    EXPECT_EQ(card.id().rank, 1U);
    EXPECT_EQ(card.world_size(), 2U);
    EXPECT_EQ(copy_of(card.address()), copy_of(bytes_of("address")));
}

TEST(Card, IsRefusedWithAnyBitChangedOrAtAnyOtherLength) {
    const Identity own = identity(0);
    Buffer card = copy_of(own.card().encoded());
    for (std::size_t bit = 0; bit < card.size() * 8; ++bit) {
        Buffer changed = card;
        changed[bit / 8] ^= static_cast<Byte>(1 << bit % 8);
        ASSERT_THROW((void)own.verify(changed), Malformed) << bit;
    }
    for (std::size_t size = 0; size < card.size(); ++size)
        ASSERT_THROW((void)own.verify(ConstBytes(card).first(size)), Malformed) << size;
    card.push_back(0);
    EXPECT_THROW((void)own.verify(card), Malformed);
}

TEST(Card, SaysWhetherTheSecretOrTheVersionDiffers) {
    Buffer card = copy_of(identity(0, 2).card().encoded());
    EXPECT_TRUE(fails_with({"another job secret"}, [&] { (void)identity(1).verify(card); }));
    card[0] = 9;
    EXPECT_TRUE(fails_with({"wire version 9"}, [&] { (void)identity(1).verify(card); }));
}

TEST(KeySchedule, GivesBothEndsTheSameKeyForEachDirection) {
    const Identity a = identity(0);
    const Identity b = identity(1);
    const PairKeys at_a = a.keys_for(b.card());
    const PairKeys at_b = b.keys_for(a.card());
    EXPECT_EQ(copy_of(at_a.sending.view()), copy_of(at_b.receiving.view()));
    EXPECT_EQ(copy_of(at_b.sending.view()), copy_of(at_a.receiving.view()));
    EXPECT_NE(copy_of(at_a.sending.view()), copy_of(at_a.receiving.view()));
}

TEST(KeySchedule, GivesNewKeysToARerunWithTheSameSecretAndNames) {
    std::set<Buffer> keys;
    for (int run = 0; run < 4; ++run)
        keys.insert(copy_of(identity(0).keys_for(identity(1).card()).sending.view()));
    EXPECT_EQ(keys.size(), 4U);
    EXPECT_NE(identity(0, 1, "one").card().id().world, identity(0, 1, "two").card().id().world);
}

// doc/protocol.md has these values.
TEST(KeySchedule, GivesTheDocumentedKeys) {
    const Identity a(secret_of(1), {"job", 0, 2}, bytes_of("A"), secret_of(2));
    const Identity b(secret_of(1), {"job", 1, 2}, bytes_of("B"), secret_of(3));
    const PairKeys keys = a.keys_for(b.card());
    EXPECT_EQ(a.card().id().world, 0x859d9e3964f5e709U);
    EXPECT_EQ(copy_of(keys.sending.view()),
              from_hex("d6d9c0c26488b34df27e1ca8a59a959976889e45a9f7e1c5f764fa89efd8a790"));
    EXPECT_EQ(copy_of(next_key(keys.sending).view()),
              from_hex("5c2291a999b823d08511105bef1183a72f86bda23594f5cfa9b87360d3d8fe4c"));
}

class CardStore : public testing::Test {
  protected:
    void store(const Buffer& card) {
        ASSERT_TRUE(store_card(
            [this](const std::string& key, const std::string& value) {
                values[key] = value;
                return value.size() <= kMaxStoredValue;
            },
            "7", card));
    }
    Buffer load() {
        return load_card(
            [this](const std::string& key, StoredValue& value) {
                return values.contains(key) && values[key].copy(value.data(), kMaxStoredValue) != 0;
            },
            "7");
    }

    std::map<std::string, std::string> values;
};

TEST_F(CardStore, KeepsACardOfAnySize) {
    for (const std::size_t size : std::vector<std::size_t>{1, 118, 119, 120, 238, kMaxCardSize}) {
        store(noise(size, size));
        EXPECT_EQ(load(), noise(size, size));
    }
}

TEST_F(CardStore, RefusesWhatIsMissingGarbledOrEndless) {
    EXPECT_THROW(load(), Malformed);
    for (const char* text : {"abc", "zz", "-1", "+", "ab+"}) {
        values["secure-7-0"] = text;
        EXPECT_THROW(load(), Malformed) << text;
    }
    store(noise(kMaxCardSize + 1, 1));
    EXPECT_THROW(load(), Malformed);
}

class JobSecret : public testing::Test {
  protected:
    void SetUp() override { ASSERT_EQ(pipe(ends.data()), 0); }
    void TearDown() override {
        unsetenv(kSecretVariable);
        close(ends[0]);
        close(ends[1]);
    }
    static void name_descriptor(int descriptor) {
        setenv(kSecretVariable, std::to_string(descriptor).c_str(), 1);
    }

    std::array<int, 2> ends{};
};

TEST_F(JobSecret, IsClaimedOnceAndItsDescriptorClosed) {
    const int descriptor = offer_job_secret(secret_of(5));
    name_descriptor(descriptor);
    EXPECT_EQ(copy_of(claim_job_secret(4).view()), Buffer(kKeySize, 5));
    EXPECT_EQ(fcntl(descriptor, F_GETFD), -1);
    EXPECT_TRUE(fails_with({"4 ranks", "no job secret", "mpiexec"}, [] { claim_job_secret(4); }));
}

TEST_F(JobSecret, LeavesTheProgramsOwnDescriptorAlone) {
    ASSERT_EQ(write(ends[1], "x", 1), 1);
    name_descriptor(ends[0]);
    EXPECT_THROW(claim_job_secret(2), Error);
    char letter = 0;
    EXPECT_EQ(read(ends[0], &letter, 1), 1);
}

TEST_F(JobSecret, IsRandomForASingleton) {
    EXPECT_NE(copy_of(claim_job_secret(1).view()), copy_of(claim_job_secret(1).view()));
}

TEST_F(JobSecret, IsNotMadeFromSilenceOtherTextOrAClosedPipe) {
    auto read_it = [this] { read_job_secret(ends[0], std::chrono::milliseconds(10)); };
    EXPECT_TRUE(fails_with({"in time"}, read_it));
    ASSERT_EQ(write(ends[1], noise(30, 1).data(), 30), 30);
    EXPECT_TRUE(fails_with({"something else"}, read_it));
    close(std::exchange(ends[1], -1));
    EXPECT_TRUE(fails_with({"ended"}, read_it));
}

TEST_F(JobSecret, ReportsAReaderThatHasGone) {
    close(std::exchange(ends[0], -1));
    EXPECT_TRUE(fails_with({"pipe"}, [this] { write_job_secret(ends[1], secret_of(1)); }));
}

} // namespace
} // namespace mpisecure
