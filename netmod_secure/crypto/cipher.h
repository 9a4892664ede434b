#pragma once

#include <cstdint>
#include <string_view>

namespace mpisecure {

// The numbers are those of a card.
enum class Cipher : std::uint16_t { chacha20poly1305 = 1, aes256gcm = 2 };

constexpr std::string_view name_of(Cipher cipher) {
    switch (cipher) {
    case Cipher::chacha20poly1305:
        return "ChaCha20-Poly1305";
    case Cipher::aes256gcm:
        return "AES-256-GCM";
    }
    return "an unknown cipher";
}

// For both halves of AES-256-GCM: the rounds, and carry-less multiplication.
bool has_aes_instructions();

} // namespace mpisecure
