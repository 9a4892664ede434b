// A window's puts, gets and accumulates.
#include "protocol/rma/window.h"

namespace mpisecure::rma {
namespace {

// For one target. Beyond that, the next call waits.
constexpr std::size_t kMostOperations = 1024;

[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Target& target, const Access& access) {
    throw OutOfRange(concat("the access leaves the window of rank ", target.rank, ", which has ",
                            target.extent.size, " bytes: it spans ", access.span,
                            " bytes, and begins ", access.lowest, " after displacement ",
                            access.displacement, " in units of ", target.extent.unit));
}

} // namespace

[[gnu::noinline]] Target& Window::target_in_epoch(std::uint32_t rank) {
    if (epoch_ == Epoch::after_fence)
        epoch_ = Epoch::fence;
    require(epoch_ == Epoch::fence || epoch_ == Epoch::lock_all,
            "no epoch is open for that target: call MPI_Win_fence, MPI_Win_start or MPI_Win_lock");
    Target& found = target(rank);
    enter(found);
    if (epoch_ == Epoch::lock_all && !locks_all_unchecked_)
        acquire(found, Sync::lock_all);
    return found;
}

// Only its target knows the bounds of a dynamic window.
std::uint64_t Window::offset_for(const Target& target, const Access& access) const {
    std::int64_t offset = access.displacement;
    std::uint64_t first = 0;
    if (!is_dynamic_ && (__builtin_mul_overflow(access.displacement, target.extent.unit, &offset) ||
                         __builtin_add_overflow(offset, access.lowest, &first) ||
                         first > target.extent.size || access.span > target.extent.size - first))
        [[unlikely]]
        refuse(target, access);
    return static_cast<std::uint64_t>(offset);
}

void Window::access(const Access& access, Completion completion) {
    Target* known = state_.targets[access.rank].get();
    Target& target = known != nullptr && known->is_in_epoch ? *known : target_in_epoch(access.rank);
    const bool is_empty = size_of(access) == 0;
    const std::uint64_t offset = is_empty ? 0 : offset_for(target, access);
    if (!engine_.windows().latest_locks.empty())
        await_latest_lock(&target);
    if (!target.is_mapped() && !is_empty) {
        if (!target.unsent.empty()) [[unlikely]] {
            engine_.catch_up();
            wait_until([&] { return target.operations < kMostOperations; });
        }
        return engine_.as_origin(
            [&](Origin& origin) { origin.start(target, access, offset, completion); });
    }
    access_mapped(target, access, offset);
    if (completion.done != nullptr) {
        report(completion, {});
        poll_now_and_then(); // since waiting for that request will not
    }
}

void Window::access_mapped(Target& target, const Access& access, std::uint64_t offset) {
    const std::size_t size = size_of(access);
    if (target.rank != state_.rank)
        engine_.count_unsealed(access.operand.size + (has_result(access.effect.action) ? size : 0));
    if (size == 0 || !is_plain(access) || is_dynamic_ ||
        (is_atomic(access.effect.action) && size > kLongestInline))
        return access_in_pieces(target, access, offset);
    const Run run = run_of(offset + number_of(access.target.address), size);
    const auto* operand = static_cast<const Byte*>(access.operand.address);
    // A program may have the result replace the operand, as it can with a remote target.
    std::array<Byte, 2 * kMaxElementSize> copy; // NOLINT(*-member-init)
    if (has_result(access.effect.action) && operand != nullptr && size <= kMaxElementSize) {
        copy_bytes({operand, size}, copy.data());
        copy_bytes(bytes_at(access.expected, access.expected != nullptr ? size : 0),
                   &copy.at(size));
        operand = copy.data();
    }
    target.memory.apply(access.effect, {&run, 1}, size, operand,
                        static_cast<Byte*>(access.result.address), upcalls_);
}

[[gnu::noinline]] void Window::access_in_pieces(Target& target, const Access& access,
                                                std::uint64_t offset) {
    // NOLINTNEXTLINE(*-member-init): only what has been gathered or fetched is read
    alignas(kCacheLine) std::array<std::array<Byte, kLongestInline>, 2> stages;
    Pieces pieces(access, offset, upcalls_);
    while (pieces.left() != 0) {
        const Effect effect = pieces.effect();
        const std::size_t size = pieces.cut(runs_);
        if (is_dynamic_ && !state_.bounds.contain(runs_.runs())) {
            target.has_refused = true;
            break;
        }
        Bytes operand(stages[0].data(), operand_size(effect.action, size));
        if (operand.size() == size && pieces.operand.block().length >= size)
            operand = pieces.operand.take_bytes(size);
        else
            pieces.gather_operand(operand);
        const bool stages_result =
            has_result(effect.action) && (!operand.empty() || pieces.result.block().length < size);
        const Bytes result = has_result(effect.action) && !stages_result
                                 ? pieces.result.take_bytes(size)
                                 : Bytes(stages[1]).first(size);
        target.memory.apply(effect, runs_.runs(), size, operand.data(), result.data(), upcalls_);
        if (stages_result)
            pieces.result.scatter(result);
    }
    pieces.release_layouts(upcalls_);
}

} // namespace mpisecure::rma
