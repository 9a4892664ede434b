#include "channel/traffic_key.h"
#include "channel/wire.h"
#include "crypto/providers.h"
#include "crypto/self_test.h"
#include "support.h"

#include <deque>
#include <fstream>
#include <set>
#include <sodium.h>
#include <sys/wait.h>
#include <thread>

namespace mpisecure {
namespace {

using Tag = std::array<Byte, kTagSize>;

struct Vector {
    std::string_view key, nonce, associated, plaintext, ciphertext, tag;
};

// RFC 8439, section 2.8.2 and appendix A.5.
constexpr std::array<Vector, 2> kRfc8439 = {{
    {"808182838485868788898a8b8c8d8e8f909192939495969798999a9b9c9d9e9f", "070000004041424344454647",
     "50515253c0c1c2c3c4c5c6c7",
     "Ladies and Gentlemen of the class of '99: If I could offer you only one tip for the future, "
     "sunscreen would be it.",
     "d31a8d34648e60db7b86afbc53ef7ec2a4aded51296e08fea9e2b5a736ee62d63dbea45e8ca9671282fafb69da92"
     "728b1a71de0a9e060b2905d6a5b67ecd3b3692ddbd7f2d778b8c9803aee328091b58fab324e4fad675945585808b"
     "4831d7bc3ff4def08e4b7a9de576d26586cec64b6116",
     "1ae10b594f09e26a7e902ecbd0600691"},
    {"1c9240a5eb55d38af333888604f6b5f0473917c1402b80099dca5cbc207075c0", "000000000102030405060708",
     "f33388860000000000004e91",
     "Internet-Drafts are draft documents valid for a maximum of six months and may be updated, "
     "replaced, or obsoleted by other documents at any time. It is inappropriate to use "
     "Internet-Drafts as reference material or to cite them other than as /\xe2\x80\x9cwork in "
     "progress./\xe2\x80\x9d",
     "64a0861575861af460f062c79be643bd5e805cfd345cf389f108670ac76c8cb24c6cfc18755d43eea09ee94e382d"
     "26b0bdb7b73c321b0100d4f03b7f355894cf332f830e710b97ce98c8a84abd0b948114ad176e008d33bd60f982b1"
     "ff37c8559797a06ef4f0ef61c186324e2b3506383606907b6a7c02b0f9f6157b53c867e4b9166c767b804d46a59b"
     "5216cde7a4e99040c5a40433225ee282a1b0a06c523eaf4534d7f83fa1155b0047718cbc546a0d072b04b3564eea"
     "1b422273f548271a0bb2316053fa76991955ebd63159434ecebb4e466dae5a1073a6727627097a1049e617d91d36"
     "1094fa68f0ff77987130305beaba2eda04df997b714d6c6f2c29a6ad5cb4022b02709b",
     "eead9d67890cbb22392336fea1851f38"},
}};

// Test cases 13 and 14 of McGrew and Viega's specification of GCM.
constexpr std::string_view kZeros =
    "0000000000000000000000000000000000000000000000000000000000000000";
constexpr std::array<Vector, 2> kGcmSpecification = {{
    {kZeros, kZeros.substr(0, 24), "", "", "", "530f8afbc74536b9a963b4f1c4cb738b"},
    {kZeros,
     kZeros.substr(0, 24),
     "",
     {"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 16},
     "cea7403d4d606b6e074ec5d3baf39d18",
     "d0d1c8a799996bf0265b98b5d48ab919"},
}};

// Test vectors 2 and 3 of each variant in the CFRG's specification of AEGIS, with tags of 256 bits.
// The zeros that end their nonces are left out. AEGIS-128L takes the first half of the key.
constexpr std::string_view kAegisKey =
    "1001000000000000000000000000000000000000000000000000000000000000";
constexpr std::string_view kAegisNonce = "100002000000000000000000";
constexpr std::string_view kAegisText = {
    "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
    "\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f",
    32};
constexpr std::array<Vector, 2> kAegis256 = {{
    {kAegisKey, kAegisNonce, "", "", "",
     "6a348c930adbd654896e1666aad67de989ea75ebaa2b82fb588977b1ffec864a"},
    {kAegisKey, kAegisNonce, "0001020304050607", kAegisText,
     "f373079ed84b2709faee373584585d60accd191db310ef5d8b11833df9dec711",
     "b7d28d0c3c0ebd409fd22b44160503073a547412da0854bfb9723020dab8da1a"},
}};
constexpr std::array<Vector, 2> kAegis128l = {{
    {kAegisKey, kAegisNonce, "", "", "",
     "1360dc9db8ae42455f6e5b6a9d488ea4f2184c4e12120249335c4ee84bafe25d"},
    {kAegisKey, kAegisNonce, "0001020304050607", kAegisText,
     "79d94593d8c2119d7e8fd9b8fc77845c5c077a05b2528b6ac54b563aed8efe84",
     "022cb796fe7e0ae1197525ff67e309484cfbab6528ddef89f17d74ef8ecd82b3"},
}};

class EachProvider : public testing::TestWithParam<std::tuple<std::string, Cipher>> {
  protected:
    void SetUp() override {
        const auto& [name, cipher] = GetParam();
        for (auto& usable : usable_providers(cipher))
            if (usable->name() == name)
                provider = std::move(usable);
        if (!provider || !make_sodium_provider(cipher))
            GTEST_SKIP() << name << " is not in this build, or cannot run here";
    }

    [[nodiscard]] std::span<const Vector> published_answers() const {
        constexpr std::array kAnswers = {&kRfc8439, &kGcmSpecification, &kAegis256, &kAegis128l};
        return *kAnswers.at(static_cast<std::size_t>(provider->cipher()) - 1);
    }

    std::unique_ptr<Provider> provider;
};

// For the ciphers that several libraries have.
class EachOfSeveralProviders : public EachProvider {
  protected:
    // Straight against the library, at an odd address, with a guard byte after the output.
    void expect_same_as_libsodium(std::size_t size, std::size_t associated_size) {
        const Buffer key = noise(kKeySize, size);
        const Buffer associated = noise(associated_size, size + 1);
        const Buffer text = noise(size, size + 2);
        const Nonce nonce = nonce_of(size * 0x10000000001);
        Buffer expected(size + kTagSize);
        const auto encrypt = provider->cipher() == kChaCha
                                 ? crypto_aead_chacha20poly1305_ietf_encrypt
                                 : crypto_aead_aes256gcm_encrypt;
        encrypt(expected.data(), nullptr, text.data(), size, associated.data(), associated.size(),
                nullptr, nonce.data(), key.data());
        const std::size_t shift = size % 7;
        Buffer sealed(shift + size + 1, 0xAA);
        Buffer tag(provider->tag_size());
        provider->seal({KeyView(key), nonce, associated, text}, &sealed[shift], tag);
        const ConstBytes ciphertext = ConstBytes(sealed).subspan(shift, size);
        ASSERT_TRUE(std::ranges::equal(ciphertext, ConstBytes(expected).first(size))) << size;
        ASSERT_TRUE(std::ranges::equal(tag, ConstBytes(expected).last(kTagSize))) << size;
        ASSERT_EQ(sealed.back(), 0xAA) << size;

        Buffer opened(size + 1, 0xAA);
        ASSERT_TRUE(
            provider->open({KeyView(key), nonce, associated, ciphertext}, tag, opened.data()))
            << size;
        ASSERT_TRUE(std::ranges::equal(text, ConstBytes(opened).first(size))) << size;
        ASSERT_EQ(opened.back(), 0xAA) << size;
    }
};

TEST_P(EachProvider, GivesThePublishedAnswers) {
    for (const Vector& vector : published_answers()) {
        const Buffer key = from_hex(vector.key);
        const Buffer associated = from_hex(vector.associated);
        Nonce nonce{};
        copy_bytes(from_hex(vector.nonce), nonce.data());
        Buffer sealed(vector.plaintext.size());
        Buffer tag(provider->tag_size());
        provider->seal({KeyView(key), nonce, associated, bytes_of(vector.plaintext)}, sealed.data(),
                       tag);
        EXPECT_EQ(sealed, from_hex(vector.ciphertext));
        EXPECT_EQ(copy_of(tag), from_hex(vector.tag));
        Buffer opened(sealed.size());
        EXPECT_TRUE(provider->open({KeyView(key), nonce, associated, sealed}, tag, opened.data()));
        EXPECT_EQ(opened, copy_of(bytes_of(vector.plaintext)));
    }
}

TEST_P(EachOfSeveralProviders, MatchesLibsodiumAtEveryLengthTo4KiB) {
    for (std::size_t size = 0; size <= 4 * kKiB && !HasFailure(); ++size)
        expect_same_as_libsodium(size, size % 2 == 0 ? kHeaderSize : size % 97);
}

TEST_P(EachOfSeveralProviders, MatchesLibsodiumAtTheRecordLimits) {
    for (const std::size_t limit : {8 * kKiB - 128, 63 * kKiB, kMaxEagerSize, kMaxPlaintextSize})
        for (const std::size_t size : {limit - 1, limit, limit + 1})
            for (const std::size_t associated : {kHeaderSize, kHeaderSize + 2 + kMaxCardSize})
                expect_same_as_libsodium(size, associated);
}

TEST_P(EachProvider, RefusesAChangeAnywhereInALongText) {
    const Secret key = secret_of(1);
    const Buffer text = noise(24 * kKiB + 2, 1);
    Buffer sealed(text.size());
    Buffer tag(provider->tag_size());
    provider->seal({key.view(), {}, {}, text}, sealed.data(), tag);
    for (std::size_t at = 1; at < sealed.size(); at += kKiB) {
        sealed[at] ^= 1;
        Buffer opened(text.size(), 0xAA);
        ASSERT_FALSE(provider->open({key.view(), {}, {}, sealed}, tag, opened.data())) << at;
        ASSERT_EQ(opened, Buffer(text.size())) << at;
        sealed[at] ^= 1;
    }
}

TEST_P(EachProvider, RefusesAnyChangedBitAndWipesItsOutput) {
    const Secret key = secret_of(1);
    const Buffer text = noise(100, 1);
    Buffer associated = noise(kHeaderSize, 2);
    Buffer sealed(text.size());
    Buffer tag(provider->tag_size());
    provider->seal({key.view(), {}, associated, text}, sealed.data(), tag);
    for (const Bytes part : {Bytes(associated), Bytes(sealed), Bytes(tag)}) {
        for (std::size_t bit = 0; bit < part.size() * 8; ++bit) {
            part[bit / 8] ^= static_cast<Byte>(1 << bit % 8);
            Buffer opened(text.size(), 0xAA);
            ASSERT_FALSE(provider->open({key.view(), {}, associated, sealed}, tag, opened.data()));
            ASSERT_EQ(opened, Buffer(text.size()));
            part[bit / 8] ^= static_cast<Byte>(1 << bit % 8);
        }
    }
    Buffer opened(text.size());
    EXPECT_TRUE(provider->open({key.view(), {}, associated, sealed}, tag, opened.data()));
}

bool is_on_the_heap(ConstBytes wanted) {
    std::ifstream mappings("/proc/self/maps");
    for (std::string line; std::getline(mappings, line);) {
        std::array<void*, 2> range{};
        char dash = 0;
        std::istringstream(line) >> range[0] >> dash >> range[1];
        if (line.ends_with("[heap]"))
            return std::search(static_cast<Byte*>(range[0]), static_cast<Byte*>(range[1]),
                               wanted.begin(), wanted.end()) != range[1];
    }
    return false;
}

// A core dump has the heap, and keystream opens what was captured on the wire.
TEST_P(EachProvider, LeavesNoKeystreamOnTheHeap) {
    const Secret key = secret_of(1);
    const std::array<Byte, 64 + 15> zeros{};
    std::array<Byte, zeros.size()> keystream{};
    std::array<Byte, kAegisTagSize> tag{};
    provider->seal({key.view(), nonce_of(random_number()), {}, zeros}, keystream.data(),
                   Bytes(tag).first(provider->tag_size()));
    const ConstBytes last_block = ConstBytes(keystream).subspan(64);
    EXPECT_FALSE(is_on_the_heap(last_block));
    const Buffer control = copy_of(last_block);
    if (!is_on_the_heap(control))
        GTEST_SKIP() << "this allocator does not use the heap";
}

// Runs `work` on a stack of its own, and gives how deep below its frame that was written.
std::size_t stack_used_by(const std::function<void()>& work) {
    static constexpr Byte kUntouched = 0xA5;
    struct Run {
        const std::function<void()>& work;
        Buffer stack = Buffer(4 * kMiB, kUntouched);
        std::size_t depth = 0;
    } run{work};
    auto measure = [](void* argument) -> void* {
        Run& own = *static_cast<Run*>(argument);
        own.work();
        const Byte* lowest = own.stack.data();
        while (*lowest == kUntouched)
            ++lowest;
        own.depth =
            static_cast<std::size_t>(static_cast<Byte*>(__builtin_frame_address(0)) - lowest);
        return nullptr;
    };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, run.stack.data(), run.stack.size());
    pthread_t thread{};
    EXPECT_EQ(pthread_create(&thread, &attributes, measure, &run), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
    return run.depth;
}

// The wipe writes the stack too. So if no more is written than by a wipe of the same depth, the
// library has stayed within it.
TEST_P(EachProvider, GoesNoDeeperIntoTheStackThanIsWiped) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(__clang__)
    GTEST_SKIP() << "sanitizers have frames of their own";
#endif
    TrafficKey key(*provider, secret_of(1));
    KeyState* const state = provider->cipher() != kChaCha ? key.state() : nullptr;
    const Buffer text(kKiB);
    Buffer output(text.size());
    Buffer tag(provider->tag_size());
    std::size_t from = 0;
    std::size_t to = 0;
    auto seal_and_open = [&] {
        for (std::size_t size = from; size < to; ++size) {
            const AeadInput input{key.view(),
                                  {},
                                  ConstBytes(text).first(size % 2 == 0 ? 4 : 24),
                                  ConstBytes(text).first(size),
                                  state};
            provider->seal(input, output.data(), tag);
            (void)provider->open(input, tag, output.data());
        }
    };
    constexpr std::size_t kOwnFrames = 400;
    for (const auto& [first, end] : {std::pair{1U, 512U}, std::pair{512U, 1024U}}) {
        std::tie(from, to) = std::pair(first, end);
        seal_and_open(); // the dynamic linker's first time
        const std::size_t wiped = provider->stack_to_wipe(first);
        const std::size_t used = stack_used_by(seal_and_open);
        EXPECT_GT(used, wiped);
        EXPECT_LT(used, wiped + kOwnFrames);
    }
}

std::string name_of_case(const testing::TestParamInfo<EachProvider::ParamType>& each) {
    return concat(std::get<0>(each.param).substr(0, 5), "_",
                  static_cast<int>(std::get<1>(each.param)));
}

auto older_ciphers() {
    return testing::Combine(testing::Values("libsodium", "libgcrypt", "openssl", "ipsec-mb"),
                            testing::Values(kChaCha, Cipher::aes256gcm));
}

INSTANTIATE_TEST_SUITE_P(Crypto, EachOfSeveralProviders, older_ciphers(), name_of_case);
INSTANTIATE_TEST_SUITE_P(Crypto, EachProvider, older_ciphers(), name_of_case);
INSTANTIATE_TEST_SUITE_P(Aegis, EachProvider,
                         testing::Combine(testing::Values("libsodium"),
                                          testing::Values(Cipher::aegis256, Cipher::aegis128l)),
                         name_of_case);

TEST(Aegis128l, DependsOnEveryByteOfTheKey) {
    const auto provider = make_aegis_provider(Cipher::aegis128l);
    if (!provider)
        GTEST_SKIP() << "AEGIS is not in this build, or cannot run here";
    std::set<Buffer> tags;
    for (std::size_t at = 0; at < kKeySize; ++at) {
        Buffer key(kKeySize);
        key[at] = 1;
        Buffer tag(kAegisTagSize);
        provider->seal({KeyView(key), {}, {}, {}}, nullptr, tag);
        tags.insert(tag);
    }
    EXPECT_EQ(tags.size(), kKeySize);
}

TEST_P(EachProvider, SealsInPlaceAndWithAKeysState) {
    const auto reference = make_sodium_provider(provider->cipher());
    TrafficKey sending(*provider, secret_of(1));
    TrafficKey receiving(*provider, secret_of(1));
    // Each size comes twice, so keystream is made for it.
    for (std::size_t sequence = 0; sequence < 3 * (Keystream::kLongestText + 2); ++sequence) {
        const Buffer text = noise(sequence / 3, sequence);
        const Buffer associated = noise(sequence * 7 % 34, sequence);
        const Nonce nonce = nonce_of(sequence);
        Buffer expected(text.size());
        Buffer sealed = text;
        std::array<Buffer, 2> tags = {Buffer(provider->tag_size()), Buffer(provider->tag_size())};
        reference->seal({sending.view(), nonce, associated, text}, expected.data(), tags[0]);
        provider->seal({sending.view(), nonce, associated, sealed, sending.state()}, sealed.data(),
                       tags[1]);
        ASSERT_TRUE(sealed == expected && tags[0] == tags[1]) << sequence;

        const bool intact = sequence % 5 != 0;
        tags[0].at(sequence % kTagSize) ^= intact ? 0 : 1;
        Buffer opened(text.size(), 0xAA);
        ASSERT_EQ(provider->open({receiving.view(), nonce, associated, sealed, receiving.state()},
                                 tags[0], opened.data()),
                  intact);
        ASSERT_TRUE(opened == (intact ? text : Buffer(text.size()))) << sequence;
        provider->work_ahead();
        provider->work_ahead();
    }
}

// The kernel marks a mapping that it leaves out of core dumps with "dd".
bool left_out_of_core_dumps(const void* address) {
    const auto wanted = reinterpret_cast<std::uintptr_t>(address);
    std::ifstream mappings("/proc/self/smaps");
    bool inside = false;
    for (std::string line; std::getline(mappings, line);) {
        char* end = nullptr;
        const std::uintptr_t start = std::strtoul(line.c_str(), &end, 16);
        if (*end == '-')
            inside = start <= wanted && wanted < std::strtoul(end + 1, nullptr, 16);
        else if (inside && line.starts_with("VmFlags:"))
            return line.find(" dd") != std::string::npos;
    }
    return false;
}

// It counts the records for which no keystream was made ahead.
class CountingProvider final : public Provider {
  public:
    CountingProvider() : Provider(kChaCha) {}
    [[nodiscard]] std::string_view name() const override { return "counting"; }
    [[nodiscard]] std::string version() const override { return "1"; }

    // After some idle time.
    bool is_ahead(TrafficKey& key, std::uint64_t sequence, std::size_t size,
                  std::size_t associated = 4) {
        const int before = unprepared_;
        Buffer text(size);
        Tag tag{};
        work_ahead();
        seal({key.view(), nonce_of(sequence), Buffer(associated), text, key.state()}, text.data(),
             tag);
        return unprepared_ == before;
    }

  private:
    void encrypt(const AeadInput& /*input*/, Byte* /*output*/, Bytes /*tag*/) override {
        ++unprepared_;
    }
    bool decrypt(const AeadInput& /*input*/, ConstBytes /*tag*/, Byte* /*output*/) override {
        return false;
    }

    int unprepared_ = 0;
};

TEST(KeystreamAhead, ServesOnceAndOnlyWhatItHasRoomFor) {
    CountingProvider provider;
    auto serves = [&](std::size_t before, std::size_t size, std::size_t associated) {
        TrafficKey key(provider, secret_of(1));
        EXPECT_FALSE(provider.is_ahead(key, 0, before));
        const bool is_ahead = provider.is_ahead(key, 2, size, associated);
        EXPECT_FALSE(provider.is_ahead(key, 2, size, associated));
        provider.work_ahead();
        return is_ahead;
    };
    constexpr std::size_t kLongest = Keystream::kLongestText;
    EXPECT_TRUE(serves(1, 64, 32) && serves(33, 192, 0) && serves(990, 1024, 0) &&
                serves(kLongest - 32, kLongest, 24));
    EXPECT_FALSE(serves(1, 65, 0) || serves(1, 1, 33) || serves(kLongest + 1, kLongest + 1, 0));
}

TEST(KeyState, IsWipedWithItsKeyAndLeftOutOfCoreDumps) {
    CountingProvider provider;
    const KeyState* state = nullptr;
    const Byte* address = nullptr;
    auto is_zero = [&] { return copy_of(bytes_at(state, sizeof *state)) == Buffer(sizeof *state); };
    {
        TrafficKey old(provider, secret_of(1));
        provider.is_ahead(old, 0, 8);
        provider.is_ahead(old, 1, 8);
        state = old.state();
        address = old.view().data();
        EXPECT_FALSE(is_zero());
        EXPECT_TRUE(left_out_of_core_dumps(state));
    }
    provider.work_ahead();
    EXPECT_TRUE(is_zero());
    TrafficKey later(provider, secret_of(2));
    ASSERT_EQ(later.view().data(), address);
    EXPECT_FALSE(provider.is_ahead(later, 2, 8));
}

// Gives for how many of the keys the last round's record was prepared.
std::size_t served_in_rounds(CountingProvider& provider, std::deque<TrafficKey>& keys, int rounds) {
    std::size_t served = 0;
    for (int round = 0; round < rounds; ++round) {
        served = 0;
        for (TrafficKey& key : keys)
            served += provider.is_ahead(key, static_cast<std::uint64_t>(round), 8) ? 1U : 0U;
    }
    return served;
}

TEST(KeyState, BelongsToEachBusyKeyAndPassesFromIdleOnesToOthers) {
    CountingProvider provider;
    auto make_keys = [&](std::size_t count) {
        std::deque<TrafficKey> keys;
        while (keys.size() < count)
            keys.emplace_back(provider, Secret::random());
        return keys;
    };
    std::deque<TrafficKey> crowd = make_keys(4 * KeyStates::kMost);
    EXPECT_EQ(served_in_rounds(provider, crowd, 10), KeyStates::kMost);
    std::deque<TrafficKey> halo = make_keys(std::size_t{2} * 26);
    EXPECT_EQ(served_in_rounds(provider, halo, 30), halo.size());
}

enum class Flaw {
    none,
    slow,
    slow_on_short_texts,
    slow_on_long_texts,
    wrong_on_long_texts,
    accepts_anything
};

class FlawedProvider final : public Provider {
  public:
    explicit FlawedProvider(Flaw flaw) : Provider(kChaCha), flaw_(flaw) {}
    [[nodiscard]] std::string_view name() const override {
        return flaw_ == Flaw::none ? "sound" : "flawed";
    }
    [[nodiscard]] std::string version() const override { return "1"; }

  private:
    void encrypt(const AeadInput& input, Byte* output, Bytes tag) override {
        real_->seal(input, output, tag);
        const bool is_long = input.text.size() > kKiB;
        if (flaw_ == Flaw::slow ||
            flaw_ == (is_long ? Flaw::slow_on_long_texts : Flaw::slow_on_short_texts))
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        if (flaw_ == Flaw::wrong_on_long_texts && is_long)
            output[kKiB] ^= 1;
    }
    bool decrypt(const AeadInput& input, ConstBytes tag, Byte* output) override {
        return real_->open(input, tag, output) || flaw_ == Flaw::accepts_anything;
    }

    Flaw flaw_;
    std::unique_ptr<Provider> real_ = make_sodium_provider();
};

TEST(SelfTest, CatchesAFlawedProvider) {
    FlawedProvider sound(Flaw::none);
    EXPECT_NO_THROW(run_self_test(sound));
    for (const Flaw flaw : {Flaw::wrong_on_long_texts, Flaw::accepts_anything}) {
        FlawedProvider flawed(flaw);
        EXPECT_TRUE(fails_with({"flawed", "known-answer"}, [&] { run_self_test(flawed); }));
    }
}

TEST(ProviderChoice, TakesTheFastestWhereverItIsListed) {
    for (const auto& flaws :
         {std::pair(Flaw::slow, Flaw::none), std::pair(Flaw::none, Flaw::slow)}) {
        Providers providers;
        providers.push_back(std::make_unique<FlawedProvider>(flaws.first));
        providers.push_back(std::make_unique<FlawedProvider>(flaws.second));
        EXPECT_EQ(fastest_of(std::move(providers))->name(), "sound");
    }
}

TEST(ProviderChoice, GivesShortAndLongTextsEachToTheFasterForThem) {
    Providers providers;
    for (const Flaw flaw : {Flaw::slow_on_short_texts, Flaw::slow_on_long_texts})
        providers.push_back(std::make_unique<FlawedProvider>(flaw));
    const Provider* const for_long = providers[0].get();
    const Provider* const for_short = providers[1].get();
    const auto chosen = fastest_of(std::move(providers));
    EXPECT_EQ(chosen.get(), for_short);
    EXPECT_EQ(&chosen->for_long_texts(), for_long);
}

TEST(ProviderChoice, ALongTextGoesToTheOtherLibrary) {
    const auto provider = make_sodium_provider();
    provider->leave_long_texts_to(std::make_unique<FlawedProvider>(Flaw::accepts_anything), kKiB);
    const Secret key = secret_of(1);
    auto accepts_noise = [&](std::size_t size) {
        Buffer opened(size);
        return provider->open({key.view(), {}, {}, noise(size, 1)}, Tag{}, opened.data());
    };
    EXPECT_FALSE(accepts_noise(kKiB - 1));
    EXPECT_TRUE(accepts_noise(kKiB));
}

TEST(ProviderChoice, GoesByNameOrSaysWhatIsAllowed) {
    EXPECT_EQ(choose_provider("libsodium", kChaCha)->name(), "libsodium");
    EXPECT_TRUE(fails_with({"PROVIDER", "\"absent\"", "libsodium"},
                           [] { choose_provider("absent", kChaCha); }));
}

TEST(Secret, IsWipedWhenDropped) {
    const Byte* bytes = nullptr;
    {
        const Secret secret = secret_of(7);
        bytes = secret.view().data();
        ASSERT_EQ(bytes[0], 7);
    }
    EXPECT_EQ(copy_of({bytes, kKeySize}), Buffer(kKeySize));
}

TEST(Secret, IsZeroAndUnusableInAForkedChild) {
    const Secret secret = secret_of(7);
    const ConstBytes bytes = secret.view();
    const pid_t child = fork();
    if (child == 0)
        _exit(copy_of(bytes) == Buffer(kKeySize) &&
                      fails_with({"forked"}, [&] { (void)secret.view(); })
                  ? 0
                  : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    EXPECT_EQ(copy_of(secret.view()), Buffer(kKeySize, 7));
}

TEST(Secret, IsLeftOutOfCoreDumps) {
    EXPECT_TRUE(left_out_of_core_dumps(secret_of(7).view().data()));
    EXPECT_FALSE(left_out_of_core_dumps(Buffer(kKeySize).data()));
}

TEST(Primitives, DigestSeparatesItsLabelAndParts) {
    const Secret key = secret_of(1);
    const Digest digest = keyed_digest(key, "a", {bytes_of("bc")});
    EXPECT_EQ(digest, keyed_digest(key, "a", {bytes_of("bc")}));
    EXPECT_NE(digest, keyed_digest(key, "ab", {bytes_of("c")}));
    EXPECT_NE(digest, keyed_digest(key, "a", {bytes_of("b"), bytes_of("c")}));
    EXPECT_NE(digest, keyed_digest(secret_of(2), "a", {bytes_of("bc")}));
}

TEST(Primitives, AgreementRefusesALowOrderKey) {
    EXPECT_TRUE(fails_with({"low order"}, [] { agree(secret_of(1), PublicKey{}); }));
}

} // namespace
} // namespace mpisecure
