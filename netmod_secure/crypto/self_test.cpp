#include "crypto/self_test.h"

#include <numeric>
#include <vector>

namespace mpisecure {
namespace {

// RFC 8439, section 2.8.2. The key is the bytes 0x80 to 0x9f. The tag covers the
// ciphertext, so the right tag shows the right ciphertext.
constexpr Nonce kNonce = {0x07, 0, 0, 0, 0x40, 0x41, 0x42, 0x43, 0x44, 0x45, 0x46, 0x47};
constexpr std::array<Byte, 12> kAssociated = {0x50, 0x51, 0x52, 0x53, 0xc0, 0xc1,
                                              0xc2, 0xc3, 0xc4, 0xc5, 0xc6, 0xc7};
constexpr std::string_view kText = "Ladies and Gentlemen of the class of '99: If I could offer you "
                                   "only one tip for the future, sunscreen would be it.";
// By cipher. After the RFC's own, they are what libsodium 1.0.22 makes of the same input.
constexpr std::array<std::string_view, 4> kTags = {
    "1ae10b594f09e26a7e902ecbd0600691", "029f36e34e07302fbf985597bca58e5f",
    "4870c57ea1061e929a6e9cc0a80b9d45b665b2e2cd3aae3d625319664acabee5",
    "2dbb14fe0bcf16bd0998500e087a5024d74df7e4d4e52047b6d8e89048156691"};

struct Sealed {
    std::vector<Byte> ciphertext;
    std::vector<Byte> tag;
    bool operator==(const Sealed&) const = default;
};

AeadInput input_for(ConstBytes text) {
    static constexpr auto kKey = [] {
        std::array<Byte, kKeySize> key{};
        std::iota(key.begin(), key.end(), Byte{0x80});
        return key;
    }();
    return {kKey, kNonce, kAssociated, text};
}

Sealed seal_with(Provider& provider, ConstBytes text) {
    Sealed sealed{std::vector<Byte>(text.size()), std::vector<Byte>(provider.tag_size())};
    provider.seal(input_for(text), sealed.ciphertext.data(), sealed.tag);
    return sealed;
}

// In place, and after a record whose counter is lower by two.
Sealed seal_with_state(Provider& provider, ConstBytes text) {
    Sealed sealed{{text.begin(), text.end()}, std::vector<Byte>(provider.tag_size())};
    AeadInput input = input_for(sealed.ciphertext);
    input.state = provider.state_for(input.key, nullptr);
    AeadInput earlier = input;
    earlier.nonce[kNonceCounterAt] -= 2;
    provider.seal(earlier, std::vector<Byte>(text.size()).data(), sealed.tag);
    provider.work_ahead();
    provider.seal(input, sealed.ciphertext.data(), sealed.tag);
    provider.take_back(input.state, input.key);
    return sealed;
}

bool agrees(Provider& provider, Provider& reference, ConstBytes text) {
    Sealed sealed = seal_with(provider, text);
    std::vector<Byte> opened(text.size());
    if (sealed != seal_with(reference, text) ||
        !provider.open(input_for(sealed.ciphertext), sealed.tag, opened.data()) ||
        !std::ranges::equal(opened, text))
        return false;
    if (seal_with_state(provider, text) != sealed)
        return false;
    sealed.tag.back() ^= 1;
    return !provider.open(input_for(sealed.ciphertext), sealed.tag, opened.data());
}

} // namespace

void run_self_test(Provider& provider) {
    // A provider may take another path for each of the three lengths.
    std::vector<Byte> long_text(16 * kKiB + 37);
    std::iota(long_text.begin(), long_text.end(), Byte{0});
    // libsodium has AES on some CPUs only.
    const auto sodium = make_sodium_provider(provider.cipher());
    Provider& reference = sodium ? *sodium : provider;
    if (hex_of(seal_with(provider, bytes_of(kText)).tag) !=
            kTags.at(static_cast<std::size_t>(provider.cipher()) - 1) ||
        !agrees(provider, reference, bytes_of(kText)) || !agrees(provider, reference, long_text) ||
        !agrees(provider, reference, ConstBytes(long_text).last(4 * kKiB + 37)))
        fail("the cipher provider ", provider.name(), " ", provider.version(),
             " failed its known-answer test: reinstall that library, or name another in "
             "MPIR_CVAR_CH4_SECURE_PROVIDER");
}

} // namespace mpisecure
