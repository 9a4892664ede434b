#pragma once

#include "link/link.h"
#include "link/shm/doorbell.h"
#include "link/shm/pool.h"
#include "link/shm/segment.h"
#include "link/shm/segment_socket.h"

namespace mpisecure {

// A cell has these flags. Its body is a slot reference if there is one, and then the record unless
// that is in the slot.
namespace cell {
constexpr std::uint32_t kClear = 1;
constexpr std::uint32_t kRecordInSlot = 2;
constexpr std::uint32_t kAttachmentInSlot = 4;

// The sender's segment, the slot 4, and the size 4.
constexpr std::size_t kReferenceSize = MemoryFileAddress::kSize + 8;
} // namespace cell

// What all of a transport's links share.
struct ShmLinkContext {
    const Segment& segment;
    Pool& pool;
    Doorbell doorbell{segment.address().token};
    std::vector<std::uint64_t> closed{}; // the tokens of peers whose memory can be given back
};

// Writes to one peer's queue. A short record is sealed in the queue itself. A long one is sealed
// in our own pool and only referred to, so that the queue is not held up meanwhile.
class ShmLink final : public LocalLink {
  public:
    ShmLink(ShmLinkContext& context, RemoteSegment peer, bool unsealed);
    virtual ~ShmLink() = default;

    Bytes reserve(std::size_t size) override;
    Bytes reserve_with_attachment(std::size_t size) override;
    void commit(SealedRecord record) override;
    void commit(ClearRecord record) override;
    // The peer may have yet to map our pool.
    bool drain() override {
        return failed() || (pool_.records_held_for(receiver_) == 0 && !pool_.any_block_is_held());
    }
    void close() override;

    [[nodiscard]] std::string name() const override { return "shm/memory"; }
    [[nodiscard]] bool shares_blocks() const override { return true; }
    LocalLink* unsealed() override { return unsealed_ ? this : nullptr; }

    // It has no room until it has the peer's segment. It may fail instead.
    void try_to_open(std::chrono::milliseconds patience = {});
    [[nodiscard]] bool opening() const { return !writer_ && !failed_; }
    [[nodiscard]] const RemoteSegment& peer() const { return peer_; }

    // From now on it has no room.
    void fail_with(std::string cause);
    [[nodiscard]] bool failed() const { return failed_; }
    [[nodiscard]] const std::string& failure() const { return failure_; }
    [[nodiscard]] bool closed() const { return closed_; }

  private:
    Bytes reserve_large(std::size_t size);
    void publish(ConstBytes record, std::uint32_t flags);
    void publish_from_slot(ConstBytes record, std::uint32_t flags);
    void publish_with_attachment(ConstBytes record, ConstBytes attachment);
    void publish_cell(ConstBytes body, std::uint32_t flags) {
        if (writer_->publish(body, flags)) [[unlikely]]
            context_.doorbell.ring(peers_bell_);
    }
    void write_reference(Writer& out, ConstBytes in_slot) const;

    ShmLinkContext& context_;
    Pool& pool_ = context_.pool;
    RemoteSegment peer_;
    AbstractAddress peers_bell_ = Doorbell::address_of(peer_.address().token);
    std::uint64_t receiver_;
    std::optional<Mapping> mapping_;
    std::optional<QueueWriter> writer_;
    std::string failure_;
    std::uint32_t reserved_slots_ = 0;
    bool unsealed_;
    bool failed_ = false;
    bool closed_ = false;
};

} // namespace mpisecure
