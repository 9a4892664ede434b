// A ring in shared memory that many processes write and one reads. It holds cells of any size,
// each in one piece: one that passes the ring's end runs on into an overhang.
//
// A cell begins on a cache line, with a word that holds its stamp, its flags and its body's size.
// The stamp tells its position in the stream. The writer stores that word last, with release order,
// so the reader polls only that. With AEGIS, a message of 8 bytes just fits in the rest of the
// line.
//
// A reader that goes to sleep sets the tail's lowest bit. The next writer clears it with its claim,
// and so learns for nothing that it must wake the reader.
#pragma once

#include "base/limits.h"

#include <atomic>
#include <utility>

namespace mpisecure {

struct QueueMemory {
    static constexpr std::size_t kRingSize = 512 * kKiB;
    static constexpr std::size_t kLargestBody = kMaxRecordSize + kCacheLine;
    static constexpr std::size_t kCellHeader = 8;
    static constexpr unsigned kSizeBits = 20;
    static constexpr unsigned kFlagBits = 3;
    static constexpr std::uint64_t kAsleep = 1;

    static constexpr std::size_t cell_size(std::size_t body) {
        return (kCellHeader + body + kCacheLine - 1) / kCacheLine * kCacheLine;
    }
    // The top bit is set, so that zeros are no stamp.
    static constexpr std::uint64_t stamp_of(std::uint64_t position) {
        return (position / kCacheLine) << (kSizeBits + kFlagBits) | std::uint64_t{1} << 63;
    }
    static constexpr bool is_stamped(std::uint64_t word, std::uint64_t position) {
        return (word ^ stamp_of(position)) >> (kSizeBits + kFlagBits) == 0;
    }
    std::uint64_t& word_at(std::uint64_t position) { return ring[position % kRingSize / 8]; }
    Byte* cell_at(std::uint64_t position) { return reinterpret_cast<Byte*>(&word_at(position)); }

    // Two lines apart, because processors fetch lines in pairs. All zeros is an empty queue.
    alignas(2 * kCacheLine) std::uint64_t tail; // claimed by writers
    alignas(2 * kCacheLine) std::uint64_t head; // released by the reader
    alignas(2 * kCacheLine) std::array<std::uint64_t, (kRingSize + kLargestBody) / 8 + 8> ring;
};

static_assert(std::atomic_ref<std::uint64_t>::is_always_lock_free);
static_assert(QueueMemory::kLargestBody < 1U << QueueMemory::kSizeBits);

class QueueWriter {
  public:
    explicit QueueWriter(QueueMemory& memory) : memory_(&memory) {}

    // Whether a cell would fit now, with `spare` bytes of the ring left over.
    bool has_room(std::size_t body, std::size_t spare) {
        return fits(tail().load(std::memory_order_relaxed) & ~QueueMemory::kAsleep, body, spare);
    }

    // Gives a cell's body, or nothing if it does not fit. The reader waits at that cell until
    // it is published.
    Bytes claim(std::size_t body, std::size_t spare) {
        std::uint64_t word = tail().load(std::memory_order_relaxed);
        std::uint64_t position = 0;
        do {
            position = word & ~QueueMemory::kAsleep;
            if (!fits(position, body, spare))
                return {};
        } while (!tail().compare_exchange_weak(word, position + QueueMemory::cell_size(body),
                                               std::memory_order_relaxed));
        must_wake_ = must_wake_ || word != position;
        return {memory_->cell_at(position) + QueueMemory::kCellHeader, body};
    }

    // True if the reader has to be woken.
    bool publish(ConstBytes body, std::uint32_t flags = 0) {
        const auto offset =
            static_cast<std::size_t>(body.data() - QueueMemory::kCellHeader - memory_->cell_at(0));
        // An unpublished cell lies less than one lap beyond the head that this writer last saw.
        const std::uint64_t position = head_ + (offset - head_) % QueueMemory::kRingSize;
        std::atomic_ref(memory_->ring[offset / 8])
            .store(QueueMemory::stamp_of(position) | flags << QueueMemory::kSizeBits | body.size(),
                   std::memory_order_release);
        return std::exchange(must_wake_, false);
    }

  private:
    [[nodiscard]] std::atomic_ref<std::uint64_t> tail() const {
        return std::atomic_ref(memory_->tail);
    }

    // The head is read again only when it matters, so its line stays with the reader.
    bool fits(std::uint64_t position, std::size_t body, std::size_t spare) {
        const std::uint64_t end = position + QueueMemory::cell_size(body) + spare;
        if (end > head_ + QueueMemory::kRingSize)
            head_ = std::atomic_ref(memory_->head).load(std::memory_order_acquire);
        return end <= head_ + QueueMemory::kRingSize;
    }

    QueueMemory* memory_;
    std::uint64_t head_ = 0;
    bool must_wake_ = false;
};

class QueueReader {
  public:
    explicit QueueReader(QueueMemory& memory) : memory_(&memory) {}

    struct Cell {
        ConstBytes body;
        std::uint32_t flags = 0;
    };

    // The next cell, with no body if there is none. Throws Malformed if its size is impossible.
    [[nodiscard]] Cell peek() const {
        const std::uint64_t word =
            std::atomic_ref(memory_->word_at(head_)).load(std::memory_order_acquire);
        if (!QueueMemory::is_stamped(word, head_))
            return {};
        const std::size_t size = word % (1U << QueueMemory::kSizeBits);
        expect(size != 0 && size <= QueueMemory::kLargestBody, "a cell's size is impossible");
        return {{memory_->cell_at(head_) + QueueMemory::kCellHeader, size},
                static_cast<std::uint32_t>(word >> QueueMemory::kSizeBits) %
                    (1U << QueueMemory::kFlagBits)};
    }

    void pop(ConstBytes body) {
        const std::uint64_t end = head_ + QueueMemory::cell_size(body.size());
        // Any of the cell's lines may begin a cell on the next lap, and must not look stamped.
        while ((head_ += kCacheLine) != end) {
            const std::atomic_ref word(memory_->word_at(head_));
            if (QueueMemory::is_stamped(word.load(std::memory_order_relaxed),
                                        head_ + QueueMemory::kRingSize))
                word.store(0, std::memory_order_relaxed);
        }
        std::atomic_ref(memory_->head).store(head_, std::memory_order_release);
    }

    // False if a cell has been claimed, so that no writer would wake the reader for it.
    bool ask_to_be_woken() {
        std::uint64_t word = head_;
        return std::atomic_ref(memory_->tail)
                   .compare_exchange_strong(word, head_ | QueueMemory::kAsleep) ||
               word == (head_ | QueueMemory::kAsleep);
    }

    // Positions in the stream: how far it has been read, and how far claimed.
    [[nodiscard]] std::uint64_t head() const { return head_; }
    [[nodiscard]] std::uint64_t tail() const {
        return std::atomic_ref(memory_->tail).load(std::memory_order_acquire) &
               ~QueueMemory::kAsleep;
    }

  private:
    QueueMemory* memory_;
    std::uint64_t head_ = 0;
};

} // namespace mpisecure
