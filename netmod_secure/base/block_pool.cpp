#include "base/block_pool.h"

#include <new>
#include <sys/mman.h>
#include <unistd.h>

namespace mpisecure {

BlockPool::BlockPool(OwnPages /*kind*/)
    : smallest_(static_cast<std::size_t>(getpagesize())), own_pages_(true) {}

BlockPool::~BlockPool() {
    for (std::size_t bits = 0; bits < free_lists_.size(); ++bits)
        for (Byte* block : free_lists_[bits])
            release(block, std::size_t{1} << bits);
}

Byte* BlockPool::allocate(std::size_t capacity) const {
    if (!own_pages_)
        return static_cast<Byte*>(::operator new(capacity, std::align_val_t(smallest_)));
    void* pages =
        mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        throw std::bad_alloc();
    return static_cast<Byte*>(pages);
}

void BlockPool::release(Byte* block, std::size_t capacity) const {
    if (own_pages_)
        munmap(block, capacity);
    else
        ::operator delete(block, std::align_val_t(smallest_));
}

Block BlockPool::take(std::size_t size) {
    const std::size_t capacity = capacity_for(size);
    auto& blocks = free_list(capacity);
    Byte* block = nullptr;
    if (blocks.empty()) {
        block = allocate(capacity);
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
        release(block, capacity);
        return;
    }
    free_list(capacity).push_back(block);
    kept_ += capacity;
}

} // namespace mpisecure
