#include "crypto/providers.h"

#include "config.h"
#include "crypto/self_test.h"

#include <chrono>

namespace mpisecure {
namespace {

using Clock = std::chrono::steady_clock;

struct Library {
    std::string_view name;
    std::unique_ptr<Provider> (*make)(Cipher);
};

constexpr std::array kLibraries = {
#ifdef HAVE_IPSEC_MB
    Library{"ipsec-mb", make_ipsec_mb_provider},
#endif
#ifdef HAVE_GCRYPT
    Library{"libgcrypt", make_gcrypt_provider},
#endif
#ifdef HAVE_OPENSSL
    Library{"openssl", make_openssl_provider},
#endif
    Library{"libsodium", make_sodium_provider},
};

std::unique_ptr<Provider> make_tested(const Library& library, Cipher cipher) {
    auto provider = library.make(cipher);
    if (provider)
        run_self_test(*provider);
    return provider;
}

// The sizes at which libraries are compared.
constexpr std::array<std::size_t, 5> kTimedSizes = {64, 256, kKiB, 4 * kKiB, 32 * kKiB};
using Times = std::array<Clock::duration, kTimedSizes.size()>;

// Taking turns and keeping the best time discounts interruptions and warm-up.
std::vector<Times> times_of(const Providers& providers) {
    static constexpr std::array<Byte, kKeySize> kKey{};
    const std::vector<Byte> text(kTimedSizes.back());
    std::vector<Byte> output(text.size() + kAegisTagSize);
    std::vector<Times> best(providers.size());
    for (int round = 0; round < 8; ++round) {
        for (std::size_t index = 0; index < providers.size(); ++index) {
            Provider& provider = *providers[index];
            for (std::size_t size = 0; size < kTimedSizes.size(); ++size) {
                const auto start = Clock::now();
                provider.seal({kKey, {}, {}, ConstBytes(text).first(kTimedSizes.at(size))},
                              output.data(), Bytes(output).last(provider.tag_size()));
                Clock::duration& least = best[index].at(size);
                least = std::min(Clock::now() - start, round == 0 ? Clock::duration::max() : least);
            }
        }
    }
    return best;
}

} // namespace

Providers usable_providers(Cipher cipher) {
    Providers providers;
    for (const Library& library : kLibraries)
        if (auto provider = make_tested(library, cipher))
            providers.push_back(std::move(provider));
    return providers;
}

std::unique_ptr<Provider> fastest_of(Providers providers) {
    if (providers.size() == 1)
        return std::move(providers[0]);
    const std::vector<Times> times = times_of(providers);
    auto fastest_at = [&](std::size_t size) {
        const auto found = std::ranges::min_element(
            times, {}, [size](const Times& each) { return each.at(size); });
        return static_cast<std::size_t>(found - times.begin());
    };
    const std::size_t for_short = fastest_at(0);
    const std::size_t for_long = fastest_at(kTimedSizes.size() - 1);
    if (for_long != for_short) {
        std::size_t size = kTimedSizes.size() - 1;
        while (size > 1 && times[for_long].at(size - 1) < times[for_short].at(size - 1))
            --size;
        providers[for_short]->leave_long_texts_to(std::move(providers[for_long]),
                                                  kTimedSizes.at(size));
    }
    return std::move(providers[for_short]);
}

std::string library_names(const Provider& provider) {
    const std::string_view for_long = provider.for_long_texts().name();
    return for_long == provider.name() ? concat(for_long)
                                       : concat(provider.name(), " and ", for_long);
}

std::unique_ptr<Provider> choose_provider(std::string_view name, Cipher cipher) {
    if (name == "auto") {
        Providers usable = usable_providers(cipher);
        if (usable.empty())
            fail("no library here can run ", name_of(cipher),
                 is_aegis(cipher) && has_aes_instructions() && !has_aegis()
                     ? ": it needs AVX, and a build for which configure says yes to AEGIS"
                     : " on this CPU");
        return fastest_of(std::move(usable));
    }
    const auto* library = std::ranges::find(kLibraries, name, &Library::name);
    if (library != kLibraries.end())
        if (auto provider = make_tested(*library, cipher))
            return provider;
    std::string allowed = "auto";
    for (const auto& provider : usable_providers(cipher))
        allowed += concat(", ", provider->name());
    fail("MPIR_CVAR_CH4_SECURE_PROVIDER is \"", name, "\", which ",
         library == kLibraries.end() ? "this build lacks"
                                     : concat("cannot run ", name_of(cipher), " on this host"),
         "; allowed here: ", allowed);
}

} // namespace mpisecure
