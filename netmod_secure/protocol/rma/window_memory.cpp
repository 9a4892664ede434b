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

[[gnu::noinline]] void combine(Effect effect, std::uint64_t base, std::span<const Run> runs,
                               ConstBytes operand, Upcalls& upcalls) {
    RunCursor place(base, runs);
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

// Reads the result, and then writes or combines the operand.
template <class Read, class Write, class Combine>
void apply_with(Effect effect, AtomicsLock& atomics, Read read, Write write, Combine combine) {
    if (effect.action == MPISECURE_PUT)
        return write();
    if (effect.action == MPISECURE_GET)
        return read();
    const std::lock_guard atomically(atomics);
    if (has_result(effect.action))
        read();
    if (effect.action != MPISECURE_FETCH)
        effect.operation == MPISECURE_REPLACE ? write() : combine();
}

} // namespace

[[gnu::noinline]] void WindowMemory::apply(Effect effect, std::span<const Run> runs,
                                           std::size_t size, const Byte* operand, Byte* result,
                                           Upcalls& upcalls) const {
    if (runs.size() == 1 && runs[0].count == 1)
        return apply(effect, runs[0].offset, size, operand, result, upcalls);
    apply_with(
        effect, control->atomics,
        [&] {
            RunCursor(base, runs).gather({result, size});
        },
        [&] {
            RunCursor(base, runs).scatter({operand, size});
        },
        [&] {
            combine(effect, base, runs, {operand, size}, upcalls);
        });
}

void WindowMemory::apply(Effect effect, std::uint64_t offset, std::size_t size, const Byte* operand,
                         Byte* result, Upcalls& upcalls) const {
    Byte* const place = address_at(base + offset);
    // One element is aligned by a copy. And a program may have the result replace that operand, as
    // it can with a remote target.
    alignas(std::max_align_t) std::array<Byte, kMaxElementSize> element; // NOLINT(*-member-init)
    const Byte* const expected = effect.action == MPISECURE_COMPARE_SWAP ? operand + size : nullptr;
    if (size == effect.element && operand_size(effect.action, size) != 0) {
        copy_piece({operand, size}, element.data());
        operand = element.data();
    }
    apply_with(
        effect, control->atomics,
        [&] {
            copy_piece({place, size}, result);
        },
        [&] {
            if (expected == nullptr || std::memcmp(place, expected, size) == 0)
                copy_piece({operand, size}, place);
        },
        [&] {
            if (size == effect.element && is_aligned(base + offset, size))
                return upcalls.combine(effect, operand, {place, size});
            const Run run = run_of(offset, size);
            combine(effect, base, {&run, 1}, {operand, size}, upcalls);
        });
}

void Bounds::detach(std::uint64_t offset) {
    if (auto after = ends_.upper_bound(offset);
        after != ends_.begin() && (--after)->first == offset)
        ends_.erase(after);
    begin_ = end_ = 0;
}

[[gnu::noinline]] bool Bounds::contain_blocks(const Run& run) const {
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

[[gnu::noinline]] bool Bounds::search(std::uint64_t offset, std::uint64_t size) const {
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
