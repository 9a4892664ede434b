#include "coll/schedule.h"

namespace mpisecure {

// A message's key is its lane's first key and its sender. Lanes wrap long after they have ended.
Schedule::Schedule(Call& call, std::size_t lane)
    : call_(call), first_key_(static_cast<std::uint32_t>(lane % (INT32_MAX / call.map.ranks())) *
                              call.map.ranks()) {
    constexpr std::size_t kUsualSteps = 16;
    steps_.reserve(kUsualSteps);
}

void Schedule::copy(const Region& from, const Region& to) {
    auto continues = [](const Region& first, const Region& second) {
        return first.is_contiguous() && second.is_contiguous() &&
               first.address + first.size == second.address;
    };
    // As one step, the second copy would not see what the first has written.
    auto overlaps = [&](const Step& first) {
        return first.from.address < to.address + to.size &&
               first.to.address < from.address + from.size;
    };
    if (from.size == 0)
        return;
    if (steps_.empty() || steps_.back().action != Action::copy ||
        !continues(steps_.back().from, from) || !continues(steps_.back().to, to) ||
        overlaps(steps_.back()))
        return add(Action::copy, 0, from, to);
    steps_.back().from.size += from.size;
    steps_.back().to.size += to.size;
}

Bytes Schedule::allocate(std::size_t size) {
    if (size == 0)
        return {};
    return {memory_.emplace_back(call_.types.allocate(size)).get(), size};
}

bool Schedule::advance() {
    while (next_ < steps_.size() && run(steps_[next_]))
        ++next_;
    return next_ == steps_.size() && sending_ == 0;
}

bool Schedule::run(const Step& step) {
    switch (step.action) {
    case Action::send:
        call_.send(step.other,
                   {MessageKind::step, first_key_ + call_.rank,
                    call_.truncated ? kMismatchMark : Marks{0}},
                   step.from, sending_);
        break;
    case Action::await_sends:
        return sending_ == 0;
    case Action::receive:
        if (!matched_) {
            Message* message = call_.take(MessageKind::step, first_key_ + step.other);
            if (message == nullptr)
                return false;
            if (message->size != step.to.size || (message->envelope.marks & kMismatchMark) != 0) {
                if (!takes_any_size_)
                    call_.disagree(step.other);
                call_.truncated = true;
            }
            call_.receive(*message, step.to, receiving_);
        }
        matched_ = receiving_ != 0;
        return !matched_;
    case Action::copy:
        call_.types.copy_region(step.from, step.to);
        break;
    case Action::combine:
        if (step.to.size != 0)
            call_.types.combine(call_.arguments.operation, call_.arguments.outgoing.type,
                                step.from.bytes(), step.to.bytes());
        break;
    }
    return true;
}

void Schedule::add_partners(std::vector<Rank>& ranks) const {
    for (std::size_t at = 0; at <= next_ && at < steps_.size(); ++at)
        if (steps_[at].action == (at == next_ ? Action::receive : Action::send))
            ranks.push_back(steps_[at].other);
}

std::vector<Rank> ScheduledCollective::suspects() const {
    std::vector<Rank> ranks;
    schedule_.add_partners(ranks);
    return ranks;
}

} // namespace mpisecure
