#pragma once

#include "protocol/rma/control.h"
#include "protocol/rma/frames.h"
#include "protocol/rma/runs.h"

#include <map>

namespace mpisecure::rma {

// One rank's part of a window, at an address in this process.
struct WindowMemory {
    // Does one piece, of `size` bytes. Its runs must be within bounds.
    void apply(Effect effect, std::span<const Run> runs, std::size_t size, const Byte* operand,
               Byte* result, Upcalls& upcalls) const;
    // The same for one run.
    void apply(Effect effect, std::uint64_t offset, std::size_t size, const Byte* operand,
               Byte* result, Upcalls& upcalls) const;

    std::uint64_t base = 0;
    Control* control = nullptr;
};

// Which offsets of this rank's part exist. In a dynamic window, they are addresses.
class Bounds {
  public:
    // Regions may touch or overlap.
    void attach(std::uint64_t offset, std::uint64_t size) { ends_.emplace(offset, offset + size); }
    void detach(std::uint64_t offset);

    [[nodiscard]] bool contain(std::span<const Run> runs) const {
        return std::ranges::all_of(runs, [this](const Run& run) {
            return run.count == 1 ? contain(run.offset, run.length) : contain_blocks(run);
        });
    }
    [[nodiscard]] bool contain(std::uint64_t offset, std::uint64_t size) const {
        return (offset >= begin_ && offset <= end_ && size <= end_ - offset) ||
               search(offset, size);
    }

  private:
    [[nodiscard]] bool contain_blocks(const Run& run) const;
    [[nodiscard]] bool search(std::uint64_t offset, std::uint64_t size) const;

    std::multimap<std::uint64_t, std::uint64_t> ends_;
    // The region that was found last.
    mutable std::uint64_t begin_ = 0;
    mutable std::uint64_t end_ = 0;
};

} // namespace mpisecure::rma
