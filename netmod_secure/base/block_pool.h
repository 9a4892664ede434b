#pragma once

#include "base/bytes.h"
#include "base/non_copyable.h"

#include <array>
#include <memory>
#include <vector>

namespace mpisecure {

// Buffers in power-of-two sizes. The last one returned is the next one given
// out, so a steady stream allocates nothing and stays in the cache.
class BlockPool : NonCopyable {
    struct GiveBack {
        BlockPool* pool;
        std::size_t capacity;
        void operator()(Byte* block) const { pool->give_back(block, capacity); }
    };

  public:
    using Block = std::unique_ptr<Byte, GiveBack>;

    // Blocks are aligned to `smallest`, a power of two, and are multiples of it.
    explicit BlockPool(std::size_t smallest) : smallest_(smallest) {}
    ~BlockPool();

    [[nodiscard]] std::size_t capacity_for(std::size_t size) const {
        return std::bit_ceil(std::max(size, smallest_));
    }

    static std::size_t capacity_of(const Block& block) { return block.get_deleter().capacity; }

    // Whether take() would give a block like this one.
    [[nodiscard]] bool suits(const Block& block, std::size_t size) const {
        const std::size_t capacity = block.get_deleter().capacity;
        return block.get_deleter().pool == this && size <= capacity &&
               (size > capacity / 2 || capacity == smallest_);
    }

    Block take(std::size_t size);
    Block copy_of(ConstBytes bytes);

  private:
    static constexpr std::size_t kMostKept = 8 * kMiB;

    std::vector<Byte*>& free_list(std::size_t capacity) {
        return free_lists_.at(static_cast<std::size_t>(std::countr_zero(capacity)));
    }
    void give_back(Byte* block, std::size_t capacity);
    void release(Byte* block) const;

    std::size_t smallest_;
    std::size_t kept_ = 0;
    std::array<std::vector<Byte*>, 32> free_lists_;
};

using Block = BlockPool::Block;

} // namespace mpisecure
