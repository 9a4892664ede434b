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

// One bulk record and a few small ones.
Clock::duration time_sealing(Provider& provider, ConstBytes text, Byte* output) {
    static constexpr std::array<Byte, kKeySize> kKey{};
    std::array<Byte, kTagSize> tag{};
    const auto start = Clock::now();
    provider.seal({kKey, {}, {}, text}, output, tag);
    for (int i = 0; i < 4; ++i)
        provider.seal({kKey, {}, {}, text.first(64)}, output, tag);
    return Clock::now() - start;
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
    const std::vector<Byte> text(32 * kKiB);
    std::vector<Byte> output(text.size());
    auto best = Clock::duration::max();
    auto* fastest = &providers.at(0);
    // Taking turns and keeping the best time discounts interruptions and warm-up.
    for (int round = 0; round < 8; ++round) {
        for (auto& provider : providers) {
            const auto time = time_sealing(*provider, text, output.data());
            if (time < best) {
                best = time;
                fastest = &provider;
            }
        }
    }
    return std::move(*fastest);
}

std::unique_ptr<Provider> choose_provider(std::string_view name, Cipher cipher) {
    if (name == "auto") {
        Providers usable = usable_providers(cipher);
        if (usable.empty())
            fail("no library here can run ", name_of(cipher), " on this CPU");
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
         library == kLibraries.end() ? "this build lacks" : "cannot run on this host",
         "; allowed here: ", allowed);
}

} // namespace mpisecure
