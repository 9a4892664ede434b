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
    const auto slot = take(0, records_used_, kRecordSlots);
    if (slot)
        receivers_.at(*slot) = receiver;
    return slot;
}

std::optional<std::uint32_t> Pool::take_for_block() {
    return take(kRecordSlots, blocks_used_, kBlockSlots);
}

std::uint32_t Pool::records_held_for(std::uint64_t receiver) const {
    std::uint32_t held = 0;
    for (std::uint32_t slot = 0; slot < records_used_; ++slot)
        held += receivers_.at(slot) == receiver && !is_free(slot) ? 1U : 0U;
    return held;
}

std::optional<std::uint32_t> Pool::take(std::uint32_t first, std::uint32_t& used,
                                        std::uint32_t most) {
    std::uint32_t slot = first;
    while (slot < first + used && !is_free(slot))
        ++slot;
    if (slot == first + used) {
        if (used == most || !has(slot) || !allocate_(bytes_of(slot)))
            return std::nullopt;
        ++used;
    }
    hold(slot);
    return slot;
}

} // namespace mpisecure
