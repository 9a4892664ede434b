#include "protocol/send/stream_queue.h"

#include <utility>

namespace mpisecure {
namespace {

std::size_t left_of(const SendOp& op) {
    return op.length - op.offset;
}

} // namespace

void StreamQueue::add(SendOp& op) {
    if (op.kind == SendOp::Kind::one_sided) {
        ++one_sided_added_;
        return one_sided_.push_back(op);
    }
    shortest_ = cleared_.empty() ? op.length : std::min(shortest_, op.length);
    cleared_.push_back(op);
}

SendOp* StreamQueue::next_to_begin() {
    SendOp* one_sided = in_one_sided_ || one_sided_.empty() ? nullptr : &one_sided_.front();
    if (one_sided != nullptr && one_sided->is_inline())
        return one_sided;
    if (begun_.empty())
        return oldest();
    if (!current_has_sent_)
        return nullptr;
    const std::size_t left = left_of(begun_.front());
    if (one_sided != nullptr && frame::may_interrupt(one_sided->length, left))
        return one_sided;
    return find_cleared(left);
}

// The two kinds take turns.
SendOp* StreamQueue::oldest() {
    if (!one_sided_.empty() && (cleared_.empty() || !one_sided_began_last_))
        return &one_sided_.front();
    return cleared_.empty() ? nullptr : &cleared_.front();
}

SendOp* StreamQueue::find_cleared(std::size_t left_of_current) {
    if (!frame::may_interrupt(shortest_, left_of_current))
        return nullptr;
    std::size_t shortest = SIZE_MAX;
    SendOp* found = cleared_.find([&](const SendOp& op) {
        shortest = std::min(shortest, op.length);
        return frame::may_interrupt(op.length, left_of_current);
    });
    if (found == nullptr)
        shortest_ = shortest;
    return found;
}

// It goes ahead of the streams that have not begun. Each of those is overtaken only once, or it
// would starve.
StreamQueue::Admission StreamQueue::admit(std::size_t length) {
    if (begun_.empty()) {
        SendOp* next = oldest();
        return next != nullptr && std::exchange(next->overtaken, true) ? Admission::soon
                                                                       : Admission::now;
    }
    const std::size_t left = left_of(begun_.front());
    if (frame::may_interrupt(length, left))
        return current_has_sent_ ? Admission::now : Admission::soon;
    return left <= kMaxLongEagerSize ? Admission::soon : Admission::late;
}

void StreamQueue::begin(SendOp& op) {
    const bool one_sided = op.kind == SendOp::Kind::one_sided;
    if (begun_.empty() && op.state == SendOp::State::cleared)
        one_sided_began_last_ = one_sided;
    in_one_sided_ = in_one_sided_ || one_sided;
    current_has_sent_ = false;
    op.state = SendOp::State::streaming;
    begun_.push_front(op);
}

void StreamQueue::note_record(const SendOp& op) {
    current_has_sent_ = left_of(op) != 0;
    if (left_of(op) == 0 && op.kind == SendOp::Kind::one_sided)
        in_one_sided_ = false;
}

} // namespace mpisecure
