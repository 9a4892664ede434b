#include "base/block_pool.h"

#include <new>

namespace mpisecure {

BlockPool::~BlockPool() {
    for (const std::vector<Byte*>& blocks : free_lists_)
        for (Byte* block : blocks)
            release(block);
}

void BlockPool::release(Byte* block) const {
    ::operator delete(block, std::align_val_t(smallest_));
}

Block BlockPool::take(std::size_t size) {
    const std::size_t capacity = capacity_for(size);
    auto& blocks = free_list(capacity);
    Byte* block = nullptr;
    if (blocks.empty()) {
        block = static_cast<Byte*>(::operator new(capacity, std::align_val_t(smallest_)));
    } else {
        block = blocks.back();
        blocks.pop_back();
        kept_ -= capacity;
    }
    return {block, {this, capacity}};
}

Block BlockPool::copy_of(ConstBytes bytes) {
    Block block = take(bytes.size());
    copy_bytes(bytes, block.get());
    return block;
}

void BlockPool::give_back(Byte* block, std::size_t capacity) {
    if (kept_ + capacity > kMostKept) {
        release(block);
        return;
    }
    free_list(capacity).push_back(block);
    kept_ += capacity;
}

} // namespace mpisecure
