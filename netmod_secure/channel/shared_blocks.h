#pragma once

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/non_copyable.h"

#include <array>
#include <map>

namespace mpisecure {

// A shared block is memory that one process seals forwarded block into, and that the others on its
// host open it from, so that nobody copies it. It has no name, and never holds plaintext or a key.
// This is a process's own shared block, and its view of its neighbours'.
class SharedBlocks : NonCopyable {
  public:
    static constexpr std::size_t kSize = 17 * kMiB; // only what is used takes memory
    using Address = std::array<Byte, 32>;

    SharedBlocks() = default;
    ~SharedBlocks();

    // Empty while another call has it, or if the system does not give that much.
    Bytes take(std::size_t size);
    void give_back() { taken_ = false; }
    // Zeros before the first take(), and if there is none.
    [[nodiscard]] const Address& address() const { return address_; }

    // Tried once for each rank. It fails for another host, user or process namespace.
    void try_to_map(std::uint32_t rank, const Address& address);
    // Empty unless that has worked.
    [[nodiscard]] ConstBytes of(std::uint32_t rank) const;

  private:
    void make();

    Descriptor file_;
    Byte* own_ = nullptr;
    Address address_{};
    std::size_t backed_ = 0;
    bool tried_ = false;
    bool taken_ = false;
    std::map<std::uint32_t, Byte*> mapped_; // null where it failed
};

} // namespace mpisecure
