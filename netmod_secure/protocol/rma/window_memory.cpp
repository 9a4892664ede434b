#include "protocol/rma/window_memory.h"

#include <mutex>

namespace mpisecure::rma {
namespace {

// Operands in a frame, and elements in a window, may lie at any address. Those that are not aligned
// are combined here, and so are the short blocks of a scattered piece, many at once.
struct Stage { // NOLINT(*-member-init): only what has been copied is read
    static constexpr std::size_t kSize = 4 * kKiB;
    alignas(kCacheLine) std::array<Byte, kSize> operand;
    std::array<Byte, kSize> target;
};

constexpr std::size_t kLeastCombinedInPlace = 256;

bool is_aligned(std::uint64_t address, std::size_t element) {
    return (address & ((element & -element) - 1) & (alignof(std::max_align_t) - 1)) == 0;
}

void combine(const Effect& effect, RunCursor place, ConstBytes operand, Upcalls& upcalls) {
    Stage stage;
    auto whole_elements = [&](std::size_t size) {
        return size >= operand.size() ? operand.size() : size - size % effect.element;
    };
    while (!operand.empty()) {
        const Run block = place.block();
        const bool operand_is_aligned = is_aligned(number_of(operand.data()), effect.element);
        const bool in_place = block.length >= std::min(operand.size(), kLeastCombinedInPlace) &&
                              is_aligned(block.offset, effect.element);
        const std::size_t size =
            whole_elements(std::min(in_place ? block.length : Stage::kSize,
                                    operand_is_aligned ? operand.size() : Stage::kSize));
        const Byte* from = operand_is_aligned ? operand.data() : stage.operand.data();
        if (!operand_is_aligned)
            copy_bytes(operand.first(size), stage.operand.data());
        if (in_place) {
            upcalls.combine(effect, from, place.take_bytes(size));
        } else {
            const Bytes elements = Bytes(stage.target).first(size);
            RunCursor(place).gather(elements);
            upcalls.combine(effect, from, elements);
            place.scatter(elements);
        }
        operand = operand.subspan(size);
    }
}

} // namespace

void WindowMemory::apply(const Effect& effect, std::span<const Run> runs, std::size_t size,
                         const Byte* operand, Byte* result, Upcalls& upcalls) const {
    const bool is_contiguous = runs.size() == 1 && runs[0].count == 1;
    Byte* const first = address_at(base + runs[0].offset);
    std::unique_lock atomically(control->atomics, std::defer_lock);
    if (is_atomic(effect.action))
        atomically.lock();
    if (has_result(effect.action))
        is_contiguous ? copy_bytes({first, size}, result)
                      : RunCursor(base, runs).gather({result, size});
    if (operand_size(effect.action, size) == 0 ||
        (effect.action == MPISECURE_COMPARE_SWAP && std::memcmp(result, operand + size, size) != 0))
        return;
    if (is_atomic(effect.action) && effect.operation != MPISECURE_REPLACE)
        combine(effect, RunCursor(base, runs), {operand, size}, upcalls);
    else if (is_contiguous)
        copy_bytes({operand, size}, first);
    else
        RunCursor(base, runs).scatter({operand, size});
}

void Bounds::detach(std::uint64_t offset) {
    if (auto after = ends_.upper_bound(offset);
        after != ends_.begin() && (--after)->first == offset)
        ends_.erase(after);
    begin_ = end_ = 0;
}

bool Bounds::contain_blocks(const Run& run) const {
    const bool descends = static_cast<std::int64_t>(run.stride) < 0;
    std::uint64_t reach = 0;
    std::uint64_t span = 0;
    if (!__builtin_mul_overflow(descends ? -run.stride : run.stride, run.count - 1, &reach) &&
        !__builtin_add_overflow(reach, run.length, &span) &&
        contain(descends ? run.offset - reach : run.offset, span))
        return true;
    // The gaps between the blocks need not exist.
    for (std::uint64_t index = 0; index < run.count; ++index)
        if (!contain(run.offset + index * run.stride, run.length))
            return false;
    return true;
}

bool Bounds::search(std::uint64_t offset, std::uint64_t size) const {
    std::uint64_t end = 0;
    if (__builtin_add_overflow(offset, size, &end))
        return false;
    for (; offset < end; offset = end_) {
        const auto found =
            std::find_if(std::make_reverse_iterator(ends_.upper_bound(offset)), ends_.rend(),
                         [offset](const auto& region) { return region.second > offset; });
        if (found == ends_.rend())
            return false;
        std::tie(begin_, end_) = *found;
    }
    return true;
}

} // namespace mpisecure::rma
