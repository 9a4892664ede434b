// What a process publishes about itself. See doc/protocol.md.
#pragma once

#include "crypto/primitives.h"

#include <compare>
#include <vector>

namespace mpisecure {

constexpr std::uint16_t kWireVersion = 1;
constexpr std::size_t kMaxCardSize = 16 * kKiB;

struct ProcessId {
    std::uint64_t world = 0;
    std::uint32_t rank = 0;
    auto operator<=>(const ProcessId&) const = default;
};

// A card that we made, or one whose authenticator has been checked.
class Card {
  public:
    static Card issue(const Secret& job_secret, ProcessId id, std::uint32_t world_size,
                      const PublicKey& public_key, ConstBytes address);

    // Throws Malformed, with the reason, unless a holder of the job secret issued it.
    static Card verify(const Secret& job_secret, ConstBytes encoded);

    [[nodiscard]] ProcessId id() const { return id_; }
    [[nodiscard]] std::uint32_t world_size() const { return world_size_; }
    [[nodiscard]] PublicKey public_key() const;
    [[nodiscard]] ConstBytes address() const;
    [[nodiscard]] ConstBytes encoded() const { return encoded_; }

  private:
    Card(ProcessId id, std::uint32_t world_size, std::vector<Byte> encoded)
        : id_(id), world_size_(world_size), encoded_(std::move(encoded)) {}

    ProcessId id_;
    std::uint32_t world_size_;
    std::vector<Byte> encoded_;
};

} // namespace mpisecure
