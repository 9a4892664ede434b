#include "link/shm/shm_transport.h"

#include "base/io.h"
#include "link/shm/shm_address.h"
#include "link/shm/shm_link.h"
#include "net/liveness.h"

#include <deque>
#include <map>
#include <sys/resource.h>

namespace mpisecure {
namespace {

// Few enough that a stream from one sender leaves time for sending.
constexpr int kRecordsPerPoll = 32;
constexpr std::size_t kMostFetched = kKiB; // of a cell. The processor follows a longer one itself.
// Shared memory reports no errors, so neighbours' processes are checked: one at a time, which
// keeps a poll's cost the same for any number of them.
constexpr unsigned kPollsPerProcessCheck = 1 << 12;
// A process that was killed while it wrote a cell blocks the queue for good. One that is only
// descheduled does so briefly.
constexpr std::chrono::seconds kWaitForUnfinishedCell(30);
// A copy, unlike a cipher, is held up more by slots that have left the cache.
constexpr std::uint32_t kClearSlotsInTurn = 16;

// A peer's thread hands over its segment at once, and waiting for that lets the first message leave
// with its send. But the peer may be stopped.
constexpr std::chrono::milliseconds kWaitForSegment(50);

// For the neighbours' pools. Beyond it, the pool that was mapped first makes room.
std::size_t address_space_for_pools() {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    return std::min<std::size_t>(256 * kMiB, limit.rlim_cur / 8);
}

// Null if there can be none, which leaves /proc.
std::unique_ptr<SegmentServer> server_for(const Segment& segment) try {
    return std::make_unique<SegmentServer>(segment.file(), segment.address().token);
} catch (const Error&) {
    return nullptr;
}

// One hold on a slot of a neighbour's pool.
class SlotHold final : public Loan, public Lender {
  public:
    SlotHold(std::shared_ptr<Mapping> pool, std::uint32_t slot)
        : pool_(std::move(pool)), slot_(slot) {}
    ~SlotHold() override {
        if (pool_)
            PoolView(pool_->bytes()).release(slot_);
    }
    std::unique_ptr<Loan> lend() override {
        return std::make_unique<SlotHold>(std::move(pool_), slot_);
    }

  private:
    std::shared_ptr<Mapping> pool_;
    std::uint32_t slot_;
};

class PoolBlock final : public SharedBlock {
  public:
    PoolBlock(Pool& pool, std::uint32_t slot, std::size_t size)
        : pool_(pool), slot_(slot), size_(size) {}
    ~PoolBlock() override { pool_.release(slot_); }
    [[nodiscard]] Bytes bytes() const override { return pool_.bytes_of(slot_).first(size_); }

  private:
    Pool& pool_;
    std::uint32_t slot_;
    std::size_t size_;
};

class ShmTransport final : public Transport {
  public:
    explicit ShmTransport(bool unsealed)
        : own_(ShmAddress::of(segment_, server_ != nullptr, unsealed)) {}

    [[nodiscard]] std::vector<Byte> address() const override { return own_.encode(); }
    [[nodiscard]] std::vector<std::string> devices() const override { return {"shm/memory"}; }
    [[nodiscard]] bool reaches(ConstBytes address) const override {
        const ShmAddress remote = ShmAddress::parse(address);
        return own_.shares_proc_with(remote) ||
               (own_.shares_sockets_with(remote) && may_use_server(remote.segment.token));
    }
    Link& connect(const Card& peer, ConstBytes address) override;
    bool poll(LinkListener& listener) override;
    bool watch(net::PollSet& events) override;
    std::unique_ptr<SharedBlock> make_shared_block(std::size_t size) override;

  private:
    // A process that we send to, or whose pool we have mapped.
    struct Neighbour {
        [[nodiscard]] const RemoteSegment& owner() const { return link ? link->peer() : segment; }

        RemoteSegment segment; // for the pool
        ProcessId id{};        // with the link
        std::unique_ptr<ShmLink> link{};
        std::shared_ptr<Mapping> pool{};
        bool reported = false;
    };
    // A neighbour that has gone, and may have left records in our queue up to `tail`.
    struct Loss {
        std::uint64_t token;
        std::uint64_t tail;
        liveness::Patience patience{kWaitForUnfinishedCell};
    };

    Neighbour& neighbour_at(const MemoryFileAddress& segment);
    bool deliver(const QueueReader::Cell& cell, LinkListener& listener);
    bool deliver_from_slot(IncomingRecord record, std::uint32_t flags, LinkListener& listener);
    void keep_house(LinkListener& listener);
    bool map_pool(Neighbour& neighbour, std::uint32_t slot);
    void unmap_pool(Neighbour& neighbour);
    void forget(std::uint64_t token);
    void open_links();
    void check_next_process();
    void note_loss(Neighbour& neighbour);
    void report_losses(LinkListener& listener);

    Segment segment_;
    std::unique_ptr<SegmentServer> server_ = server_for(segment_);
    ShmAddress own_;
    QueueReader queue_{segment_.queue()};
    Pool pool_{segment_.pool(), [this](Bytes slot) { return segment_.allocate(slot); },
               own_.unsealed ? kClearSlotsInTurn : PoolView::kRecordSlots};
    ShmLinkContext context_{segment_, pool_};
    bool all_can_ring_ = static_cast<bool>(context_.doorbell.socket());
    std::deque<Neighbour*> mapped_; // the earliest first
    std::size_t mapped_size_ = 0;
    std::size_t most_mapped_ = address_space_for_pools();
    std::map<std::uint64_t, Neighbour> neighbours_; // by token
    std::vector<std::uint64_t> opening_;            // those whose links wait for a segment
    std::vector<Loss> losses_;
    std::uint64_t checked_last_ = 0;
    unsigned polls_ = 0;
};

ShmTransport::Neighbour& ShmTransport::neighbour_at(const MemoryFileAddress& segment) {
    auto found = neighbours_.find(segment.token);
    if (found == neighbours_.end())
        found = neighbours_.emplace(segment.token, Neighbour{{segment, own_.has_proc()}}).first;
    return found->second;
}

Link& ShmTransport::connect(const Card& peer, ConstBytes address) {
    const ShmAddress remote = ShmAddress::parse(address);
    Neighbour& neighbour = neighbour_at(remote.segment);
    neighbour.id = peer.id();
    all_can_ring_ = all_can_ring_ && own_.shares_sockets_with(remote);
    neighbour.link = std::make_unique<ShmLink>(
        context_, RemoteSegment(remote.segment, own_.shares_proc_with(remote)),
        own_.unsealed && remote.unsealed);
    neighbour.link->try_to_open(kWaitForSegment);
    if (neighbour.link->failed())
        note_loss(neighbour);
    else if (neighbour.link->opening())
        opening_.push_back(remote.segment.token);
    return *neighbour.link;
}

void ShmTransport::open_links() {
    std::erase_if(opening_, [this](std::uint64_t token) {
        const auto found = neighbours_.find(token);
        if (found == neighbours_.end() || !found->second.link || !found->second.link->opening())
            return true;
        ShmLink& link = *found->second.link;
        link.try_to_open();
        if (link.failed())
            note_loss(found->second);
        return !link.opening();
    });
}

bool ShmTransport::poll(LinkListener& listener) {
    int records = 0;
    try {
        for (QueueReader::Cell cell; !(cell = queue_.peek()).body.empty();) {
            if (listener.is_full() || !deliver(cell, listener)) [[unlikely]]
                break;
            queue_.pop(cell.body);
            if (++records == kRecordsPerPoll || listener.has_enough())
                break;
        }
    } catch (const Malformed& reason) {
        fail("this rank's shared memory has been overwritten: ", reason.what());
    }
    if (++polls_ % kPollsPerProcessCheck == 0 || !opening_.empty() || !losses_.empty() ||
        !context_.closed.empty()) [[unlikely]]
        keep_house(listener);
    return records != 0;
}

[[gnu::noinline]] void ShmTransport::keep_house(LinkListener& listener) {
    open_links();
    if (polls_ % kPollsPerProcessCheck == 0)
        check_next_process();
    if (!losses_.empty())
        report_losses(listener);
    for (; !context_.closed.empty(); context_.closed.pop_back())
        forget(context_.closed.back());
}

bool ShmTransport::watch(net::PollSet& events) {
    check_next_process();
    context_.doorbell.clear();
    events.add(context_.doorbell.socket(), POLLIN);
    return queue_.ask_to_be_woken() && all_can_ring_ && opening_.empty() && losses_.empty() &&
           context_.closed.empty();
}

void ShmTransport::forget(std::uint64_t token) {
    if (const auto found = neighbours_.find(token); found != neighbours_.end()) {
        unmap_pool(found->second);
        neighbours_.erase(found);
    }
}

// A slot that is on loan keeps its mapping.
void ShmTransport::unmap_pool(Neighbour& neighbour) {
    if (const auto pool = std::exchange(neighbour.pool, nullptr)) {
        mapped_size_ -= pool->bytes().size();
        std::erase(mapped_, &neighbour);
    }
}

// False while the neighbour has yet to hand over its segment.
bool ShmTransport::map_pool(Neighbour& neighbour, std::uint32_t slot) try {
    const Descriptor file = neighbour.segment.try_open();
    if (!file)
        return false;
    unmap_pool(neighbour);
    const std::size_t size = PoolView::size_to_map_for(slot);
    while (!mapped_.empty() && mapped_size_ + size > most_mapped_)
        unmap_pool(*mapped_.front());
    neighbour.pool = std::make_shared<Mapping>(file, Mapping::Part::pool, size);
    mapped_size_ += neighbour.pool->bytes().size();
    mapped_.push_back(&neighbour);
    return true;
} catch (const Error& error) {
    throw Unreachable(concat("cannot map the shared memory of process ",
                             neighbour.segment.address().process,
                             ", which has sent to this rank and may have ended: ", error.what()));
}

// False while the sender has yet to hand over its segment.
[[gnu::always_inline]] inline bool ShmTransport::deliver(const QueueReader::Cell& cell,
                                                         LinkListener& listener) {
    // The cipher would ask for the lines only a few at a time.
    for (std::size_t at = kCacheLine; at < std::min(cell.body.size(), kMostFetched);
         at += kCacheLine)
        __builtin_prefetch(&cell.body[at]);
    // Unless we asked for it too, a clear record is taken as sealed, and fails authentication.
    const IncomingRecord record{.bytes = cell.body,
                                .protection = (cell.flags & cell::kClear) != 0 && own_.unsealed
                                                  ? Protection::clear
                                                  : Protection::sealed};
    if ((cell.flags & (cell::kRecordInSlot | cell::kAttachmentInSlot)) != 0)
        return deliver_from_slot(record, cell.flags, listener);
    listener.record_arrived(record);
    return true;
}

[[gnu::noinline]] bool ShmTransport::deliver_from_slot(IncomingRecord record, std::uint32_t flags,
                                                       LinkListener& listener) {
    Reader in(record.bytes);
    Neighbour& sender = neighbour_at(MemoryFileAddress::read(in));
    const auto slot = in.get<std::uint32_t>();
    const auto size = in.get<std::uint32_t>();
    expect(slot < PoolView::kSlots, "a cell refers to no slot");
    if ((!sender.pool || !PoolView(sender.pool->bytes()).has(slot)) && !map_pool(sender, slot))
        return false;
    const PoolView pool(sender.pool->bytes());
    expect(pool.has(slot) && size != 0 && size <= pool.bytes_of(slot).size(),
           "a cell refers to no slot");
    record.bytes = in.take(in.remaining());
    ((flags & cell::kRecordInSlot) != 0 ? record.bytes : record.attachment) =
        pool.bytes_of(slot).first(size);
    SlotHold hold(sender.pool, slot);
    record.lender = &hold;
    listener.record_arrived(record);
    return true;
}

void ShmTransport::check_next_process() {
    if (neighbours_.empty())
        return;
    auto next = neighbours_.upper_bound(checked_last_);
    next = next != neighbours_.end() ? next : neighbours_.begin();
    checked_last_ = next->first;
    if (losses_.empty() && next->second.owner().process_has_ended())
        note_loss(next->second);
}

void ShmTransport::note_loss(Neighbour& neighbour) {
    losses_.push_back({neighbour.segment.address().token, queue_.tail()});
}

void ShmTransport::report_losses(LinkListener& listener) {
    Loss& loss = losses_.front();
    const auto found = neighbours_.find(loss.token);
    if (found != neighbours_.end() && queue_.head() < loss.tail) {
        if (loss.patience.has_run_out() && queue_.peek().body.empty())
            throw Unreachable(concat("process ", found->second.segment.address().process,
                                     " has ended in the middle of sending to this rank"));
        return;
    }
    losses_.erase(losses_.begin());
    if (found == neighbours_.end())
        return;
    Neighbour& neighbour = found->second;
    if (!neighbour.link || neighbour.link->closed()) {
        forget(found->first);
    } else if (!std::exchange(neighbour.reported, true)) {
        if (!neighbour.link->failed())
            neighbour.link->fail_with("its process has ended");
        listener.link_failed(neighbour.id, neighbour.link->failure());
    }
}

std::unique_ptr<SharedBlock> ShmTransport::make_shared_block(std::size_t size) {
    const auto slot = size <= PoolView::kBlockSlotSize ? pool_.take_for_block() : std::nullopt;
    return slot ? std::make_unique<PoolBlock>(pool_, *slot, size) : nullptr;
}

} // namespace

std::unique_ptr<Transport> make_shm_transport(bool unsealed) {
    return std::make_unique<ShmTransport>(unsealed);
}

// One may reach some through /proc and others by socket, and those two kinds not each other.
bool all_share_memory(std::span<const ConstBytes> addresses) {
    const ShmAddress first = ShmAddress::parse(addresses.front());
    return std::ranges::any_of(
        std::array{&ShmAddress::shares_proc_with, &ShmAddress::shares_sockets_with},
        [&](auto shares) {
            return std::ranges::all_of(addresses, [&](ConstBytes address) {
                return (first.*shares)(ShmAddress::parse(address));
            });
        });
}

} // namespace mpisecure
