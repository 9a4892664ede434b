#pragma once

#include "base/memory_file.h"
#include "base/non_copyable.h"

#include <atomic>
#include <vector>

namespace mpisecure {

// The cards that the ranks of one host have fetched, in memory that they share, so that each is
// fetched once for the host. It takes no lock, so a stopped rank holds up no other. A card from
// here is no more trusted than one from the process manager.
class CardCache : NonCopyable {
  public:
    // Both fail with the cause.
    explicit CardCache(std::uint32_t world_size);
    CardCache(std::uint32_t world_size, const MemoryFileAddress& address);
    ~CardCache();

    [[nodiscard]] MemoryFileAddress address() const { return address_of(file_, words_[kToken]); }

    // Empty if it is not here.
    [[nodiscard]] std::vector<Byte> find(std::uint32_t rank) const;
    // Does nothing if there is no room.
    void add(std::uint32_t rank, ConstBytes card);

  private:
    // The file begins with these words. A rank's has its card's offset above 16 bits of size.
    enum Word : std::size_t { kToken, kBytesOfCards, kFirstRank };
    static constexpr unsigned kSizeBits = 16;

    static std::size_t index_size(std::uint32_t world_size) {
        return (kFirstRank + world_size) * sizeof(std::uint64_t);
    }
    CardCache(std::uint32_t world_size, Descriptor file);

    Descriptor file_;
    std::span<std::atomic<std::uint64_t>> words_;
    std::size_t capacity_;
};

} // namespace mpisecure
