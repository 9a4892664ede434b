// Seeded attacks on records and cards. The counts add up to over 100,000 cases.
#include "keys/cipher_vote.h"
#include "simulated_job.h"

#include <set>

namespace mpisecure {
namespace {

enum class Attack { damage, truncate, extend, replay, reorder, reflect, other_pair, other_job };
constexpr int kAttacks = 8;

class Attacks : public testing::Test {
  protected:
    std::size_t below(std::size_t limit) { return network.random() % limit; }

    // The first three attacks. The result always differs.
    void alter(Attack attack, Buffer& bytes) {
        if (attack == Attack::damage) {
            const std::size_t at = below(bytes.size());
            for (std::size_t i = at, end = std::min(bytes.size(), at + 1 + below(3)); i < end; ++i)
                bytes[i] ^= static_cast<Byte>(below(2) == 0 ? 1U << below(8) : 1 + below(255));
            return;
        }
        const auto at = static_cast<std::ptrdiff_t>(below(bytes.size()));
        if (attack == Attack::truncate) {
            bytes.erase(bytes.begin() + at, below(2) == 0 ? bytes.end() : bytes.begin() + at + 1);
            return;
        }
        const Buffer extra = noise(1 + below(40), below(1000));
        bytes.insert(below(2) == 0 ? bytes.end() : bytes.begin() + at, extra.begin(), extra.end());
    }

    static Identity member(Byte job_secret, std::uint32_t rank) {
        return {credentials_of(job_secret, 9), {"job", rank, 3}, kChaCha, bytes_of("address")};
    }

    Network network{7};
    // Both jobs hold one key file.
    std::array<Identity, 3> ours = {member(1, 0), member(1, 1), member(1, 2)};
    std::array<Identity, 2> theirs = {member(2, 0), member(2, 1)};
};

Secret duplicate(const Secret& key) {
    Secret copy;
    copy_bytes(key.view(), copy.writable().data());
    return copy;
}

// Six records, with a new key after every other.
struct Traffic {
    Traffic(const Identity& from, const Identity& to) : key(from.keys_for(to.card()).sending) {
        const auto provider = make_sodium_provider();
        Sealer sealer(*provider, duplicate(key), from.card().id(), {SIZE_MAX, 2});
        for (std::size_t i = 0; i < 6; ++i) {
            texts.push_back(noise(1 + i * 30, i + key.view()[0]));
            auto record = sealer.seal(RecordKind::frames, {}, texts.back());
            record.write_to(records.emplace_back(record.size()));
        }
    }

    Secret key;
    std::vector<Buffer> texts;
    std::vector<Buffer> records;
};

// What is delivered before the first refusal, if there is one.
std::pair<std::vector<Buffer>, bool> receive_all(Opener& opener,
                                                 const std::vector<Buffer>& records) {
    std::vector<Buffer> texts;
    Buffer scratch(400);
    try {
        for (const Buffer& arrived : records) {
            Record record;
            parse_record(arrived, record);
            texts.push_back(copy_of(opener.open(record, scratch)));
        }
    } catch (const Malformed&) {
        return {texts, true};
    }
    return {texts, false};
}

TEST_F(Attacks, OnRecordsDeliverNoWrongByte) {
    const auto provider = make_sodium_provider();
    const Traffic real(ours[0], ours[1]);
    const std::array<Traffic, 3> foreign = {
        {{ours[1], ours[0]}, {ours[0], ours[2]}, {theirs[0], theirs[1]}}};
    for (int each = 0; each < 80000; ++each) {
        const auto attack = static_cast<Attack>(each % kAttacks);
        std::vector<Buffer> records = real.records;
        const std::size_t target = below(records.size());
        if (attack < Attack::replay)
            alter(attack, records[target]);
        else if (attack == Attack::replay)
            records.push_back(records[target]);
        else if (attack >= Attack::reflect)
            records[target] = foreign.at(static_cast<std::size_t>(each % kAttacks) - 5)
                                  .records[below(2) == 0 ? target : below(6)];
        else
            std::swap(records[target], records[(target + 1 + below(5)) % 6]);

        Opener opener(*provider, duplicate(real.key));
        const auto [texts, refused] = receive_all(opener, records);
        ASSERT_TRUE(refused) << each;
        ASSERT_TRUE(texts.size() <= 6 && std::equal(texts.begin(), texts.end(), real.texts.begin()))
            << each;
        ASSERT_TRUE(attack == Attack::replay || texts.size() <= target) << each;
    }
}

TEST_F(Attacks, OnCardsAndCrossJobCardsAreRefused) {
    for (int each = 0; each < 12000; ++each) {
        Buffer card = copy_of(ours[1].card().encoded());
        Buffer cross_job_card = theirs[0].export_card(theirs[0].card());
        alter(static_cast<Attack>(each % 3), card);
        alter(static_cast<Attack>(each % 3), cross_job_card);
        ASSERT_THROW((void)ours[0].verify(card), Malformed) << each;
        ASSERT_THROW(ours[0].verify_cross_job_card(cross_job_card), Malformed) << each;
    }
}

TEST_F(Attacks, OnTheVoteForACipherAreRefused) {
    const Secret secret = secret_of(1);
    const Secret other_secret = secret_of(2);
    const Placement voter{"job", 1, 3};
    const Placement later_session{"job.2", 1, 3};
    const CipherVote real(secret, voter);
    for (const Cipher cipher : kAutomaticCiphers) {
        const std::string vote = real.vote(cipher);
        EXPECT_EQ(real.read_vote(1, vote), cipher);
        EXPECT_EQ(real.read_result(real.result(cipher)), cipher);
        EXPECT_THROW((void)real.read_vote(2, vote), Malformed);
        EXPECT_THROW((void)real.read_vote(1, vote.substr(1)), Malformed);
        EXPECT_THROW((void)real.read_result(vote), Malformed);
        for (const CipherVote& other :
             {CipherVote(other_secret, voter), CipherVote(secret, later_session)}) {
            EXPECT_THROW((void)real.read_vote(1, other.vote(cipher)), Malformed);
            EXPECT_THROW((void)real.read_result(other.result(cipher)), Malformed);
        }
    }
}

// Through whole engines: eager and bulk data, and cards that are swapped in the store.
TEST_F(Attacks, OnRunningJobsEndThemWithNoWrongByte) {
    const Buffer small = noise(100, 1);
    const Buffer large = noise(40 * kKiB, 2);
    for (int each = 0; each < 800; ++each) {
        const auto attack = static_cast<Attack>(each % kAttacks);
        network.transports.clear();
        network.tap = nullptr;
        Job job(3, default_settings(), "job", 1, 9);
        Job other(2, default_settings(), "job", 2, 9);
        Buffer stolen;
        network.tap = [&](Buffer& record) { stolen = record; };
        if (attack == Attack::other_job)
            other[0].send(1, 1, small);
        else
            job[attack == Attack::reflect ? 1 : 0].send(attack == Attack::reflect  ? 0
                                                        : attack == Attack::replay ? 1
                                                                                   : 2,
                                                        1, small);

        if (attack == Attack::reorder) // of cards
            job.cards[1] = below(2) == 0 ? job.cards[below(2) * 2] : other.cards[1];
        network.tap = [&, countdown = below(3)](Buffer& record) mutable {
            const bool from_rank_0 = record[record.size() - kCompactHeaderSize] == 0;
            if (!from_rank_0 || countdown-- != 0 || attack == Attack::reorder)
                return;
            attack < Attack::replay ? alter(attack, record) : void(record = stolen);
        };
        const std::array receives = {&job[1].receive(0, 0, small.size()),
                                     &job[1].receive(0, 0, large.size())};
        ASSERT_TRUE(fails_with({"authentication"}, [&] {
            job[0].send(1, 0, small);
            job[0].send(1, 0, large);
            job.settle();
        })) << each;
        for (const Transfer* receive : receives) {
            const Buffer& sent = receive == receives[0] ? small : large;
            ASSERT_TRUE(std::ranges::equal(receive->bytes, sent, [&](Byte got, Byte wanted) {
                return got == wanted || (!receive->done && (got == 0xEE || got == 0));
            })) << each;
        }
    }
}

TEST(Nonces, NeverRepeatUnderOneKeyThroughRekeyingAndSpawn) {
    std::set<std::pair<Buffer, Nonce>> seen;
    std::set<Buffer> keys;
    std::size_t sealed = 0;
    on_seal = [&](const AeadInput& input) {
        seen.emplace(copy_of(input.key), input.nonce);
        keys.insert(copy_of(input.key));
        ++sealed;
    };
    Network network(3);
    Settings settings = default_settings();
    settings.rekey_records = 7;
    settings.rekey_bytes = 40 * kKiB;
    Job parents(3, settings);
    std::deque<Job> worlds;
    for (int round = 0; round < 4; ++round) {
        Job& children = worlds.emplace_back(2, settings, concat("spawn ", round));
        for (std::size_t i = 0; i < 300; ++i) {
            Process& parent = parents[i % 3];
            Process& child = children[i % 2];
            const std::size_t size = i * i;
            // Meeting again, as after a disconnect, must not start the counters again.
            parent.send(parent.meet(child), 0, noise(size, i));
            child.send(child.meet(parent), 0, noise(size, i));
            parent.send(static_cast<std::uint32_t>(i / 3 % 3), 1, noise(size, i));
            parents[i / 3 % 3].receive(kAny, 1, 100 * kKiB);
            parent.receive(kAny, 0, 100 * kKiB);
            child.receive(kAny, 0, 100 * kKiB);
        }
        settle({&parents, &children});
        parents[0].engine.drop_cards();
    }
    on_seal = nullptr;
    EXPECT_EQ(seen.size(), sealed);
    EXPECT_GT(keys.size(), 1000U);
    EXPECT_GT(sealed, 2 * keys.size()) << "keys are used more than once, so a repeat could show";
}

} // namespace
} // namespace mpisecure
