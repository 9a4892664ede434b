#pragma once

#include "base/limits.h"
#include "base/list.h"
#include "base/non_copyable.h"

#include <array>
#include <deque>

namespace mpisecure::rdma {

// Pages that a connection registers with its adapter once, when it first sends from them.
struct Chunk {
    static constexpr std::size_t kSize = 576 * kKiB;

    Byte* start;
    std::size_t number;
};

// A record, from reserve() until its peer has acknowledged it.
struct RecordBuffer : ListNode {
    [[nodiscard]] std::uint64_t end() const { return offset + size; }

    Byte* start = nullptr;
    const Chunk* chunk = nullptr;
    std::uint64_t offset = 0; // in the pair's stream
    std::uint32_t size = 0;
    std::uint32_t capacity = 0;
    std::uint8_t size_class = 0;
    bool is_control = false;
};

// The memory that records are sealed into. It never holds plaintext, nor a pointer. The links'
// limits on their backlog bound it.
class RecordPool : NonCopyable {
  public:
    RecordPool() = default;
    ~RecordPool();

    // The caller must move it to a list of its own.
    RecordBuffer& take(std::size_t size) {
        std::size_t size_class = 0;
        while (kCapacities.at(size_class) < size)
            ++size_class;
        if (spare_[size_class].empty()) [[unlikely]]
            grow(size_class);
        RecordBuffer& buffer = spare_[size_class].front();
        taken_ += buffer.capacity;
        return buffer;
    }
    void give_back(RecordBuffer& buffer) {
        taken_ -= buffer.capacity;
        spare_[buffer.size_class].push_front(buffer);
    }
    [[nodiscard]] std::size_t taken() const { return taken_; }

  private:
    static constexpr std::array<std::size_t, 5> kCapacities = {256, 4 * kKiB + 2 * kRecordOverhead,
                                                               16 * kKiB + 2 * kRecordOverhead,
                                                               72 * kKiB, Chunk::kSize / 2};
    static_assert(kCapacities.back() >= kMaxRecordSize);

    [[gnu::noinline]] void grow(std::size_t size_class);

    std::deque<Chunk> chunks_;
    std::deque<RecordBuffer> buffers_;
    std::array<List<RecordBuffer>, kCapacities.size()> spare_;
    std::size_t taken_ = 0;
};

} // namespace mpisecure::rdma
