#include "keys/card_store.h"
#include "keys/job_secret.h"
#include "keys/key_schedule.h"
#include "keys/scheduler.h"
#include "support.h"

#include <map>
#include <set>
#include <utility>

namespace mpisecure {
namespace {

Identity identity(std::uint32_t rank, Byte job_secret = 1, const std::string& job = "job") {
    return {credentials_of(job_secret), {job, rank, 2}, kChaCha, bytes_of("address")};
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

TEST(Card, SaysWhenTheCipherDiffers) {
    const Identity other(credentials_of(1), {"job", 0, 2}, Cipher::aes256gcm, {});
    EXPECT_TRUE(fails_with({"its cipher is AES-256-GCM", "ours is ChaCha20-Poly1305"},
                           [&] { (void)identity(1).verify(other.card().encoded()); }));
}

Identity alone(Byte job_secret, Byte user_key, Byte private_key) {
    return {credentials_of(job_secret, user_key),
            {.job_name = "job", .nodes = {0}},
            kChaCha,
            bytes_of("A"),
            secret_of(private_key)};
}

// doc/protocol.md has the key.
TEST(CrossJobCard, JoinsTwoJobsThatHoldOneKeyFile) {
    Identity a = alone(1, 9, 2);
    Identity b = alone(4, 9, 3);
    const PairKeys at_a = a.keys_for(a.verify_cross_job_card(b.export_card(b.card())));
    const PairKeys at_b = b.keys_for(b.verify_cross_job_card(a.export_card(a.card())));
    EXPECT_EQ(hex_of(at_a.sending.view()), hex_of(at_b.receiving.view()));
    EXPECT_EQ(hex_of(at_a.sending.view()),
              "2baa8f99c077d6222fc3c707ecc5cf96910404461886bf861cc2b50911fdc0dd");
}

TEST(CrossJobCard, IsRefusedWithAnotherKeyFileOrNone) {
    auto meet = [](Byte our_key, Byte their_key) {
        Identity other = alone(4, their_key, 3);
        alone(1, our_key, 2).verify_cross_job_card(other.export_card(other.card()));
    };
    EXPECT_TRUE(fails_with({"another key file"}, [&] { meet(9, 8); }));
    EXPECT_TRUE(fails_with({"or none"}, [&] { meet(9, 0); }));
    EXPECT_TRUE(fails_with({"we have no key file"}, [&] { meet(0, 9); }));
}

TEST(CrossJobCard, CannotBringAKeyFilesHolderIntoOurWorld) {
    Identity own = alone(1, 9, 2);
    const Card forged = Card::issue(secret_of(4), {kChaCha, own.card().id(), 1, {}}, {});
    EXPECT_TRUE(fails_with({"names our world"},
                           [&] { own.verify_cross_job_card(own.export_card(forged)); }));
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
    Placement placement{.job_name = "job", .size = 2, .nodes = {0, 1}};
    const Identity a(credentials_of(1), placement, kChaCha, bytes_of("A"), secret_of(2));
    placement.rank = 1;
    const Identity b(credentials_of(1), placement, kChaCha, bytes_of("B"), secret_of(3));
    const PairKeys keys = a.keys_for(b.card());
    EXPECT_EQ(a.card().id().world, 0x717513babbe08604U);
    EXPECT_EQ(copy_of(keys.sending.view()),
              from_hex("8f57b3eece8a30aa3981368fff2d34f5ad3f65c4a171749b4d6c8dbd9cf249cf"));
    EXPECT_EQ(copy_of(next_key(keys.sending).view()),
              from_hex("50674fd3fc9c22b4c5cb0ddee7b77b74e105512ae3a4807ffac51062fc5d549f"));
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

TEST_F(JobSecret, IsOfferedOnce) {
    SecretOffer offer = offer_job_secret(secret_of(5));
    name_descriptor(offer.for_rank.release());
    const Descriptor found = find_offered_secret();
    EXPECT_EQ(copy_of(read_job_secret(found.get(), {}).view()), Buffer(kKeySize, 5));
    EXPECT_FALSE(find_offered_secret());
}

TEST_F(JobSecret, LeavesTheProgramsOwnDescriptorAlone) {
    ASSERT_EQ(write(ends[1], "x", 1), 1);
    name_descriptor(ends[0]);
    EXPECT_FALSE(find_offered_secret());
    char letter = 0;
    EXPECT_EQ(read(ends[0], &letter, 1), 1);
}

TEST_F(JobSecret, IsNotMadeFromSilenceOtherTextOrAClosedPipe) {
    auto read_it = [this] { read_job_secret(ends[0], std::chrono::milliseconds(10)); };
    EXPECT_TRUE(fails_with({"in time"}, read_it));
    ASSERT_EQ(write(ends[1], noise(30, 1).data(), 30), 30);
    EXPECT_TRUE(fails_with({"something else"}, read_it));
    close(std::exchange(ends[1], -1));
    EXPECT_TRUE(fails_with({"ended"}, read_it));
}

TEST_F(JobSecret, HasNoByteThatATerminalActsOn) {
    write_job_secret(ends[1], secret_of(0x13));
    std::string line(200, 0);
    line.resize(static_cast<std::size_t>(read(ends[0], line.data(), line.size())));
    EXPECT_EQ(line, "mpich-secure job secret 1\n" + hex_of(Buffer(kKeySize, 0x13)) + "\n");
}

TEST_F(JobSecret, ReportsAReaderThatHasGone) {
    close(std::exchange(ends[0], -1));
    EXPECT_TRUE(fails_with({"pipe"}, [this] { write_job_secret(ends[1], secret_of(1)); }));
}

TEST(CipherOfAPair, IsTheLesserOnlyBetweenWorldsAndOnlyIfTheBetterIsAuto) {
    auto card = [](std::uint64_t world, OwnCipher cipher) {
        return Card::issue(secret_of(1), {cipher, {world, 0}, 1, {}}, {});
    };
    const Card automatic = card(1, {Cipher::aegis256, true});
    for (const bool is_auto : {false, true}) {
        const Card lesser = card(2, {Cipher::aes256gcm, is_auto});
        EXPECT_EQ(automatic.cipher_with(lesser), Cipher::aes256gcm);
        EXPECT_EQ(lesser.cipher_with(automatic), Cipher::aes256gcm);
        EXPECT_EQ(lesser.cipher_with(card(1, Cipher::aegis256)), std::nullopt);
        EXPECT_EQ(automatic.cipher_with(card(1, {Cipher::aes256gcm, is_auto})), std::nullopt);
    }
    EXPECT_EQ(automatic.cipher_with(card(2, Cipher::aegis128l)), std::nullopt);
}

} // namespace
} // namespace mpisecure
