#pragma once

#include "protocol/rma/window_state.h"

namespace mpisecure::rma {

using Access = mpisecure_access;
using PlainAccess = mpisecure_plain_access;

// How many bytes of the window it works on.
inline std::size_t size_of(const Access& access) {
    return has_result(access.effect.action) ? access.target.size : access.operand.size;
}

// Cuts an access into pieces, in order.
class Pieces {
  public:
    // `offset` is where the displacement leads in the window.
    Pieces(const Access& access, std::uint64_t offset, Upcalls& upcalls)
        : target(offset, access.target, upcalls), operand(0, access.operand, upcalls),
          result(0, access.result, upcalls), effect_(access.effect), left_(size_of(access)),
          operand_left_(access.operand.size),
          expected_(access.expected), layouts_{access.operand.layout, access.result.layout,
                                               access.target.layout} {}

    [[nodiscard]] std::size_t left() const { return left_; }
    // Of the next piece. A fetch goes on where its operand ends.
    [[nodiscard]] Effect effect() const {
        Effect next = effect_;
        if (next.action == MPISECURE_FETCH_ACCUMULATE && operand_left_ == 0)
            next.action = MPISECURE_FETCH;
        return next;
    }

    // Gives the size of the next piece, which is not a long one.
    std::size_t cut(RunList& runs) {
        const std::size_t most =
            std::min(operand_left_ != 0 ? operand_left_ : left_, kLongestInline);
        return count(runs.fill(target, most, effect_.element));
    }
    Run cut_long(std::size_t size) { return target.take(count(size)); }

    // Of the piece that was cut last.
    void gather_operand(Bytes output) {
        if (expected_ != nullptr) {
            output = output.first(output.size() / 2);
            copy_bytes(bytes_at(expected_, output.size()), output.data() + output.size());
        }
        operand.gather(output);
    }

    [[nodiscard]] bool has_layouts() const { return layouts_ != decltype(layouts_){}; }
    void release_layouts(Upcalls& upcalls) const {
        for (void* layout : layouts_)
            if (layout != nullptr)
                upcalls.release_runs(layout);
    }

    RunCursor target;
    RunCursor operand;
    RunCursor result;

  private:
    std::size_t count(std::size_t size) {
        left_ -= size;
        operand_left_ -= std::min(operand_left_, size);
        return size;
    }

    Effect effect_;
    std::size_t left_;
    std::size_t operand_left_;
    const void* expected_;
    std::array<void*, 3> layouts_;
};

} // namespace mpisecure::rma
