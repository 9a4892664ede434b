#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace mpisecure {

// The numbers are those of a card.
enum class Cipher : std::uint8_t { chacha20poly1305 = 1, aes256gcm, aegis256, aegis128l };

inline constexpr std::array kCiphers = {Cipher::chacha20poly1305, Cipher::aes256gcm,
                                        Cipher::aegis256, Cipher::aegis128l};

// Those that CIPHER=auto takes, from the worst. A host that has one has all before it.
inline constexpr std::array kAutomaticCiphers = {Cipher::chacha20poly1305, Cipher::aes256gcm,
                                                 Cipher::aegis256};

// A world's cipher. With CIPHER=auto, it takes a lesser one for another world that has only that.
struct OwnCipher {
    OwnCipher(Cipher chosen = Cipher::chacha20poly1305, bool automatic = false)
        : cipher(chosen), is_auto(automatic) {}

    Cipher cipher;
    bool is_auto;
};

constexpr std::size_t kTagSize = 16;
constexpr std::size_t kAegisTagSize = 32;

constexpr bool is_aegis(Cipher cipher) {
    return cipher >= Cipher::aegis256;
}

constexpr std::size_t tag_size_of(Cipher cipher) {
    return is_aegis(cipher) ? kAegisTagSize : kTagSize;
}

constexpr std::string_view name_of(Cipher cipher) {
    switch (cipher) {
    case Cipher::chacha20poly1305:
        return "ChaCha20-Poly1305";
    case Cipher::aes256gcm:
        return "AES-256-GCM";
    case Cipher::aegis256:
        return "AEGIS-256";
    case Cipher::aegis128l:
        return "AEGIS-128L";
    }
    return "an unknown cipher";
}

// As the setting CIPHER takes it.
constexpr const char* setting_for(Cipher cipher) {
    constexpr std::array kValues = {"chacha20poly1305", "aes256gcm", "aegis256", "aegis128l"};
    return kValues.at(static_cast<std::size_t>(cipher) - 1);
}

// For both halves of AES-256-GCM: the rounds, and carry-less multiplication.
bool has_aes_instructions();
// In this build, and with those instructions. Without them, its timing would depend on the key.
bool has_aegis();
// What CIPHER=auto would take on this host alone.
Cipher best_cipher();

} // namespace mpisecure
