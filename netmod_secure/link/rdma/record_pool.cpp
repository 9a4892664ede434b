#include "link/rdma/record_pool.h"

#include <sys/mman.h>

namespace mpisecure::rdma {

RecordPool::~RecordPool() {
    for (const Chunk& chunk : chunks_)
        munmap(chunk.start, Chunk::kSize);
}

void RecordPool::grow(std::size_t size_class) {
    void* pages =
        mmap(nullptr, Chunk::kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        throw std::bad_alloc();
    const Chunk& chunk = chunks_.emplace_back(Chunk{static_cast<Byte*>(pages), chunks_.size()});
    const std::size_t capacity = kCapacities.at(size_class);
    for (std::size_t at = 0; at + capacity <= Chunk::kSize; at += capacity) {
        RecordBuffer& buffer = buffers_.emplace_back();
        buffer.start = chunk.start + at;
        buffer.chunk = &chunk;
        buffer.capacity = static_cast<std::uint32_t>(capacity);
        buffer.size_class = static_cast<std::uint8_t>(size_class);
        spare_.at(size_class).push_back(buffer);
    }
}

} // namespace mpisecure::rdma
