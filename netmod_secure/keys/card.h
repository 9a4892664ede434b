// What a process publishes about itself. See doc/protocol.md.
#pragma once

#include "crypto/cipher.h"
#include "crypto/primitives.h"

#include <compare>
#include <optional>
#include <vector>

namespace mpisecure {

constexpr std::uint16_t kWireVersion = 7;

// A cross-job card is a card and its cross-job MAC, for another world.
constexpr std::size_t kMaxCrossJobCardSize = 16 * kKiB;
constexpr std::size_t kMaxCardSize = kMaxCrossJobCardSize - sizeof(Digest);

struct ProcessId {
    std::uint64_t world = 0;
    std::uint32_t rank = 0;
    auto operator<=>(const ProcessId&) const = default;
};

struct CardFields {
    OwnCipher cipher;
    ProcessId id;
    std::uint32_t world_size = 0;
    PublicKey public_key{};
};

// A card that we made, or that we have found authentic.
class Card {
  public:
    static Card issue(const Secret& job_secret, const CardFields& fields, ConstBytes address);

    // These three throw Malformed if it is no card of our wire version.
    static bool is_of_job(const Secret& job_secret, ConstBytes encoded);
    // They also throw unless it is of that job, or the MAC was made with that key.
    static Card verify(const Secret& job_secret, ConstBytes encoded);
    static Card verify_with_mac(const Secret& user_key, ConstBytes encoded,
                                ConstBytes cross_job_mac);

    [[nodiscard]] Digest authenticator() const;
    [[nodiscard]] Digest cross_job_mac(const Secret& user_key) const;

    [[nodiscard]] Cipher cipher() const { return fields_.cipher.cipher; }
    // The one that the two processes use with each other, if they can agree.
    [[nodiscard]] std::optional<Cipher> cipher_with(const Card& other) const;
    [[nodiscard]] ProcessId id() const { return fields_.id; }
    [[nodiscard]] std::uint32_t world_size() const { return fields_.world_size; }
    [[nodiscard]] const PublicKey& public_key() const { return fields_.public_key; }
    [[nodiscard]] bool of_another_job() const { return of_another_job_; }
    [[nodiscard]] ConstBytes address() const;
    [[nodiscard]] ConstBytes encoded() const { return encoded_; }

  private:
    Card(ConstBytes authentic, bool of_another_job);

    CardFields fields_;
    bool of_another_job_;
    std::vector<Byte> encoded_;
};

} // namespace mpisecure
