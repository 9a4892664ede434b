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

Target& Window::target_in_epoch(std::uint32_t rank) {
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
std::optional<std::uint64_t> Window::offset_for(const Target& target, std::int64_t displacement,
                                                std::int64_t lowest, std::uint64_t span) const {
    std::int64_t offset = displacement;
    std::uint64_t first = 0;
    if (!state_.is_dynamic && (__builtin_mul_overflow(displacement, target.extent.unit, &offset) ||
                               __builtin_add_overflow(offset, lowest, &first) ||
                               first > target.extent.size || span > target.extent.size - first))
        return std::nullopt;
    return offset;
}

// Whether await_latest_lock() may have anything to do.
bool Window::may_owe_a_wait(const Target& target) const {
    const std::vector<LatestLock>& latest = engine_.windows().latest_locks;
    return !latest.empty() && (latest.size() > 1 || latest.front().target != &target);
}

void Window::count_unsealed(const Target& target, std::size_t bytes) {
    if (target.rank != state_.rank)
        engine_.count_unsealed(bytes);
}

bool Window::try_mapped(const PlainAccess& access) {
    const Target* target = in_epoch(access.rank);
    if (target == nullptr || !target->is_mapped() || state_.is_dynamic || may_owe_a_wait(*target))
        return false;
    const Effect effect = access.effect;
    const auto offset = offset_for(*target, access.displacement, 0, access.size);
    if (!offset || (is_atomic(effect.action) && access.size > kLongestInline) ||
        (access.has_request && !skip_poll()))
        return false;
    count_unsealed(*target,
                   effect.action < MPISECURE_FETCH_ACCUMULATE ? access.size : 2 * access.size);
    target->memory.apply(effect, *offset, access.size, static_cast<const Byte*>(access.operand),
                         static_cast<Byte*>(access.result), upcalls_);
    return true;
}

bool Window::try_send(const PlainAccess& access) {
    Target* target = in_epoch(access.rank);
    if (target == nullptr || target->is_mapped() || may_owe_a_wait(*target) ||
        (access.has_request && has_result(access.effect.action)))
        return false;
    const auto offset = offset_for(*target, access.displacement, 0, access.size);
    bool is_sent = false;
    if (offset)
        engine_.as_origin(
            [&](Origin& origin) { is_sent = origin.try_send(*target, access, *offset); });
    return is_sent;
}

void Window::access(const Access& access, Completion completion) {
    Target* const known = in_epoch(access.rank);
    Target& target = known != nullptr ? *known : target_in_epoch(access.rank);
    const bool is_empty = size_of(access) == 0;
    const auto checked = offset_for(target, access.displacement, access.lowest, access.span);
    if (!checked && !is_empty)
        refuse(target, access);
    const std::uint64_t offset = checked.value_or(0);
    if (may_owe_a_wait(target))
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
    count_unsealed(target,
                   access.operand.size + (has_result(access.effect.action) ? size_of(access) : 0));
    // NOLINTNEXTLINE(*-member-init): only what has been gathered or fetched is read
    alignas(kCacheLine) std::array<std::array<Byte, kLongestInline>, 2> stages;
    RunList runs;
    Pieces pieces(access, offset, upcalls_);
    while (pieces.left() != 0) {
        const Effect effect = pieces.effect();
        const std::size_t size = pieces.cut(runs);
        if (state_.is_dynamic && !state_.bounds.contain(runs.runs()))
            throw OutOfRange("the access is to memory that this rank has not attached");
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
        target.memory.apply(effect, runs.runs(), size, operand.data(), result.data(), upcalls_);
        if (stages_result)
            pieces.result.scatter(result);
    }
    pieces.release_layouts(upcalls_);
}

} // namespace mpisecure::rma
