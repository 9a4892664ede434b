#include "link/shm/pool.h"

namespace mpisecure {

std::optional<std::uint32_t> PoolView::slot_at(const Byte* start) const {
    // An address below the pool wraps round to an offset above it.
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(start) - reinterpret_cast<std::uintptr_t>(memory_.data());
    if (offset >= memory_.size())
        return std::nullopt;
    return offset < offset_of(kRecordSlots)
               ? (offset - offset_of(0)) / kRecordSlotSize
               : kRecordSlots + (offset - offset_of(kRecordSlots)) / kBlockSlotSize;
}

std::optional<std::uint32_t> Pool::take_for_record(std::uint64_t receiver) {
    if (records_held_for(receiver) >= kMostForOneReceiver)
        return std::nullopt;
    const auto slot = take(records_);
    if (slot)
        receivers_.at(*slot) = receiver;
    return slot;
}

std::optional<std::uint32_t> Pool::take_for_block() {
    return take(blocks_);
}

std::uint32_t Pool::records_held_for(std::uint64_t receiver) const {
    std::uint32_t held = 0;
    for (std::uint32_t slot = 0; slot < records_.used; ++slot)
        held += receivers_.at(slot) == receiver && !is_free(slot) ? 1U : 0U;
    return held;
}

std::optional<std::uint32_t> Pool::take(Range& range) {
    if (const std::uint32_t fresh = range.first + range.used; range.used < range.count) {
        if (has(fresh) && allocate_(bytes_of(fresh)))
            range.next = range.used++;
        else
            range.count = range.used;
    }
    for (std::uint32_t tried = 0; tried < range.used; ++tried) {
        const std::uint32_t slot = range.first + range.next % range.used;
        range.next = slot - range.first + 1;
        if (is_free(slot)) {
            hold(slot);
            return slot;
        }
    }
    return std::nullopt;
}

} // namespace mpisecure
