#pragma once

#include "base/limits.h"
#include "base/non_copyable.h"

#include <array>
#include <ucp/api/ucp.h>
#include <vector>

namespace mpisecure {

// The memory that records are sealed into. It is registered with the adapter once, stays mapped
// while UCX runs, and never holds anything but ciphertext. The rail's limits on its backlog bound
// it.
class RegisteredPool : NonCopyable {
  public:
    struct Buffer {
        Byte* start = nullptr;
        ucp_mem_h registration = nullptr;
    };

    // The context outlives it.
    explicit RegisteredPool(ucp_context_h context) : context_(context) {}
    ~RegisteredPool();

    static std::size_t capacity_for(std::size_t size) { return kCapacities.at(class_of(size)); }

    // Fails, with the cause, if the adapter takes no more memory.
    Buffer take(std::size_t size) {
        std::vector<Buffer>& spare = spare_.at(class_of(size));
        if (spare.empty()) [[unlikely]]
            grow(class_of(size));
        const Buffer buffer = spare.back();
        spare.pop_back();
        return buffer;
    }
    void give_back(Buffer buffer, std::size_t size) { spare_.at(class_of(size)).push_back(buffer); }

  private:
    // A control record, a datagram, a segment, and two for long records.
    static constexpr std::array<std::size_t, 5> kCapacities = {512, 4 * kKiB + 2 * kRecordOverhead,
                                                               16 * kKiB + 2 * kRecordOverhead,
                                                               72 * kKiB, 288 * kKiB};
    static_assert(kCapacities.back() >= kMaxRecordSize);
    static constexpr std::size_t kChunkSize = 2 * kCapacities.back();

    static std::size_t class_of(std::size_t size) {
        return static_cast<std::size_t>(std::ranges::lower_bound(kCapacities, size) -
                                        kCapacities.begin());
    }
    void grow(std::size_t size_class);

    ucp_context_h context_;
    std::vector<Buffer> chunks_;
    std::array<std::vector<Buffer>, kCapacities.size()> spare_;
};

} // namespace mpisecure
