#include "link/shm/shm_link.h"

#include <thread>

namespace mpisecure {
namespace {

// So that no small message depends on the pool.
constexpr std::size_t kLongestInQueue = 16 * kKiB + kRecordOverhead;
constexpr RecordSizes kSizes = {.usual = PoolView::kRecordSlotSize - kKiB,
                                .cost = 4 * kKiB,
                                .burst = 16 * kKiB,
                                .one_sided = 2 * kKiB};

// Only slot references may use this much of the ring. A slot is reserved only while it is all
// free, so the reference finds room later unless 2,048 others were reserved meanwhile.
constexpr std::size_t kKeptForReferences = 128 * kKiB;

static_assert(QueueMemory::cell_size(QueueMemory::kLargestBody) + kKeptForReferences <=
              QueueMemory::kRingSize);

} // namespace

ShmLink::ShmLink(ShmLinkContext& context, RemoteSegment peer, bool unsealed)
    : LocalLink(kSizes), context_(context), peer_(std::move(peer)),
      receiver_(peer_.address().token | 1), unsealed_(unsealed) {}

void ShmLink::try_to_open(std::chrono::milliseconds patience) try {
    if (const Descriptor file = peer_.try_open(patience))
        writer_.emplace(mapping_.emplace(file, Mapping::Part::queue).queue());
} catch (const Error& error) {
    fail_with(error.what());
}

[[gnu::flatten]] Bytes ShmLink::reserve(std::size_t size) {
    if (!writer_)
        return {};
    // A record's place in the queue is taken at commit if it is in a slot, and otherwise now.
    // So behind a reserved slot, only another slot keeps the order.
    if (size <= kLongestInQueue && reserved_slots_ == 0) [[likely]]
        return writer_->claim(size, kKeptForReferences);
    return reserve_large(size);
}

[[gnu::noinline]] Bytes ShmLink::reserve_large(std::size_t size) {
    if (size <= PoolView::kRecordSlotSize) {
        if (!writer_->has_room(cell::kReferenceSize, kKeptForReferences))
            return {};
        if (const auto slot = pool_.take_for_record(receiver_)) {
            ++reserved_slots_;
            return pool_.bytes_of(*slot).first(size);
        }
        // If only other receivers hold slots, they must not stop this one.
        if (pool_.records_held_for(receiver_) != 0)
            return {};
    }
    return reserved_slots_ == 0 ? writer_->claim(size, kKeptForReferences) : Bytes();
}

Bytes ShmLink::reserve_with_attachment(std::size_t size) {
    if (!writer_ || reserved_slots_ != 0)
        return {};
    const Bytes body = writer_->claim(cell::kReferenceSize + size, kKeptForReferences);
    return body.empty() ? body : body.subspan(cell::kReferenceSize);
}

void ShmLink::commit(SealedRecord record) {
    const SharedBlock* block = record.attachment();
    block != nullptr ? publish_with_attachment(record.bytes(), block->bytes())
                     : publish(record.bytes(), 0);
}

void ShmLink::commit(ClearRecord record) {
    publish(record.bytes(), cell::kClear);
}

[[gnu::always_inline]] inline void ShmLink::publish(ConstBytes record, std::uint32_t flags) {
    reserved_slots_ != 0 ? publish_from_slot(record, flags) : publish_cell(record, flags);
}

[[gnu::noinline]] void ShmLink::publish_from_slot(ConstBytes record, std::uint32_t flags) {
    if (!pool_.slot_at(record.data())) // it was reserved before the slots
        return publish_cell(record, flags);
    --reserved_slots_;
    Bytes body;
    while ((body = writer_->claim(cell::kReferenceSize, 0)).empty())
        std::this_thread::yield();
    Writer out(body);
    write_reference(out, record);
    publish_cell(body, flags | cell::kRecordInSlot);
}

[[gnu::noinline]] void ShmLink::publish_with_attachment(ConstBytes record, ConstBytes attachment) {
    const Bytes body(const_cast<Byte*>(record.data()) - cell::kReferenceSize,
                     cell::kReferenceSize + record.size());
    Writer out(body);
    write_reference(out, attachment);
    pool_.hold(pool_.slot_at(attachment.data()).value());
    publish_cell(body, cell::kAttachmentInSlot);
}

void ShmLink::write_reference(Writer& out, ConstBytes in_slot) const {
    context_.segment.address().write(out);
    out.put(pool_.slot_at(in_slot.data()).value());
    out.put(static_cast<std::uint32_t>(in_slot.size()));
}

void ShmLink::fail_with(std::string cause) {
    writer_.reset();
    mapping_.reset();
    failed_ = true;
    failure_ = std::move(cause);
}

void ShmLink::close() {
    fail_with({});
    closed_ = true;
    context_.closed.push_back(peer_.address().token);
}

} // namespace mpisecure
