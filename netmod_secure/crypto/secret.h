#pragma once

#include "base/bytes.h"

#include <array>
#include <memory>

namespace mpisecure {

constexpr std::size_t kKeySize = 32;
using KeyView = std::span<const Byte, kKeySize>;

// 32 secret bytes in guarded memory, wiped when dropped.
class Secret {
  public:
    Secret(); // all zeros
    static Secret random();
    [[nodiscard]] Secret copy() const;

    // False in a forked child.
    [[nodiscard]] bool alive() const { return slot_->alive; }

    // Every use of a key comes through here, so a child cannot repeat a nonce.
    [[nodiscard]] KeyView view() const {
        if (!alive()) [[unlikely]]
            fail("a forked child cannot use its parent's keys");
        return slot_->bytes;
    }

    std::span<Byte, kKeySize> writable() { return slot_->bytes; }

    // A peer has up to three, so they are no larger than they must be.
    struct alignas(8) Slot {
        std::array<Byte, kKeySize> bytes;
        bool alive;
    };

  private:
    struct Wipe {
        void operator()(Slot* slot) const;
    };
    std::unique_ptr<Slot, Wipe> slot_;
};

} // namespace mpisecure
