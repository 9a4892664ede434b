#include "link/rdma/datagram/verbs_port.h"

#include "base/io.h"
#include "crypto/primitives.h"
#include "link/rdma/datagram/verbs_device.h"

#include <fcntl.h>
#include <sys/mman.h>

namespace mpisecure::rdma {
namespace {

constexpr int kSendSlots = 256;
constexpr int kReceiveSlots = 2048;
constexpr std::size_t kBatch = 16;
// The adapter puts a routing header before each datagram, which then begins on a cache line. A slot
// has room for the longest that any port can send.
constexpr std::size_t kRoutingHeader = 40;
constexpr std::size_t kLongestDatagram = 4096;
constexpr std::size_t kSlotSize = kCacheLine + kLongestDatagram;
constexpr std::uint32_t kAmazon = 0x1d0f;
constexpr std::chrono::milliseconds kBetweenResolutions(100);

class VerbsPort final : public Port {
  public:
    VerbsPort(const std::string& name, const FabricSettings& settings);

    [[nodiscard]] std::string name() const override { return "ud_verbs/" + name_; }
    [[nodiscard]] std::size_t mtu() const override { return device_.mtu(); }
    [[nodiscard]] std::vector<Byte> address() const override { return address_.encode(); }
    [[nodiscard]] bool reaches(ConstBytes address) const override {
        const auto peer = PortAddress::decode(address);
        return peer && device_.reaches(*peer);
    }
    std::unique_ptr<Path> path_to(ConstBytes address) override;
    bool poll(Arrivals& arrivals) override;
    Arming arm(net::PollSet& events) override;

  private:
    // Another host's port, which all its ranks share.
    struct Destination {
        VerbsPort& from;
        PortAddress address;
        VerbsOwned<ibv_ah> handle{nullptr, ibv_destroy_ah};
        Deadline next_attempt{};
    };

    class VerbsPath final : public Path {
      public:
        VerbsPath(Destination& to, const PortAddress& peer)
            : to_(to), queue_pair_(peer.queue_pair), qkey_(peer.qkey) {}
        Byte* reserve() override { return to_.from.reserve(); }
        void send(std::size_t size) override { to_.from.send(to_, queue_pair_, qkey_, size); }

      private:
        Destination& to_;
        std::uint32_t queue_pair_;
        std::uint32_t qkey_;
    };

    struct Unmap {
        std::size_t size;
        void operator()(Byte* pages) const { munmap(pages, size); }
    };

    // The slots for sending come first.
    [[nodiscard]] Byte* slot(std::size_t number) const {
        return memory_.get() + number * kSlotSize + kCacheLine;
    }
    void make_queues();
    void make_buffers();
    [[gnu::noinline]] void restart();
    [[gnu::noinline]] void post_receives();
    [[gnu::noinline]] bool reap_sends();
    [[gnu::noinline]] bool resolve(Destination& to) const;
    [[gnu::noinline]] void check_state();

    Byte* reserve() {
        const bool has_room = posted_ - completed_ < send_slots_ || reap_sends();
        return has_room ? slot(posted_ & (send_slots_ - 1)) : nullptr;
    }
    void send(Destination& to, std::uint32_t queue_pair, std::uint32_t qkey, std::size_t size);

    std::string name_;
    VerbsDevice device_;
    PortAddress address_ = device_.address();
    // Both are powers of two.
    std::uint32_t send_slots_ =
        std::bit_floor(static_cast<unsigned>(std::min(kSendSlots, device_.limits().max_qp_wr)));
    // EFA wants every send signalled.
    std::uint32_t sends_per_signal_ = device_.limits().vendor_id == kAmazon ? 1 : send_slots_ / 4;
    std::uint32_t receive_slots_ =
        static_cast<unsigned>(std::min(kReceiveSlots, device_.limits().max_qp_wr));
    std::unique_ptr<Byte, Unmap> memory_{nullptr, {}};
    VerbsOwned<ibv_mr> registration_{nullptr, ibv_dereg_mr};
    VerbsOwned<ibv_comp_channel> channel_{nullptr, ibv_destroy_comp_channel};
    VerbsOwned<ibv_cq> sends_{nullptr, ibv_destroy_cq};
    VerbsOwned<ibv_cq> receives_{nullptr, ibv_destroy_cq};
    std::map<std::pair<std::array<Byte, 16>, std::uint16_t>, Destination> destinations_;
    VerbsOwned<ibv_qp> queue_pair_{nullptr, ibv_destroy_qp};

    std::uint32_t most_inline_ = 0;
    ibv_sge send_entry_{};
    ibv_send_wr send_request_{};
    std::uint32_t posted_ = 0;
    std::uint32_t completed_ = 0;
    std::vector<bool> is_complete_; // of each send slot, since EFA's may complete in any order
    std::array<ibv_sge, kBatch> receive_entries_{};
    std::array<ibv_recv_wr, kBatch> receive_requests_{};
    std::size_t unposted_ = 0;
    bool has_had_error_ = false;
};

VerbsPort::VerbsPort(const std::string& name, const FabricSettings& settings)
    : name_(name), device_(name, settings) {
    make_queues();
    make_buffers();
    address_.queue_pair = queue_pair_->qp_num;
    // It keeps stray datagrams out, not an attacker. One with the top bit set needs privilege.
    address_.qkey = static_cast<std::uint32_t>(random_number()) >> 2 | 1U << 30;
    restart();
}

void VerbsPort::make_queues() {
    auto make_queue = [this](std::uint32_t size) {
        return ibv_create_cq(device_.context(), static_cast<int>(size), nullptr, channel_.get(), 0);
    };
    sends_ = owned(make_queue(send_slots_), ibv_destroy_cq, "make a completion queue");
    // Older EFA drivers signal nothing. Then the port is polled.
    channel_.reset(ibv_create_comp_channel(device_.context()));
    if (channel_ && fcntl(channel_->fd, F_SETFL, O_NONBLOCK) == 0)
        receives_.reset(make_queue(receive_slots_));
    if (!receives_) {
        channel_.reset();
        receives_ = owned(make_queue(receive_slots_), ibv_destroy_cq, "make a completion queue");
    }
    ibv_qp_init_attr attributes{};
    attributes.qp_type = IBV_QPT_UD;
    attributes.send_cq = sends_.get();
    attributes.recv_cq = receives_.get();
    // An adapter tells how much it takes inline only by refusing more.
    ibv_qp* made = nullptr;
    for (const std::uint32_t most_inline : {128U, 64U, 32U, 0U}) {
        attributes.cap = {send_slots_, receive_slots_, 1, 1, most_inline};
        made = made != nullptr ? made : ibv_create_qp(device_.domain(), &attributes);
        most_inline_ = std::max(most_inline_, made != nullptr ? most_inline : 0);
    }
    queue_pair_ = owned(made, ibv_destroy_qp, "make a queue pair");
}

void VerbsPort::make_buffers() {
    const std::size_t size = (send_slots_ + receive_slots_) * kSlotSize;
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        throw std::bad_alloc();
    memory_ = {static_cast<Byte*>(pages), {size}};
    registration_ =
        owned(ibv_reg_mr(device_.domain(), pages, size, IBV_ACCESS_LOCAL_WRITE), ibv_dereg_mr,
              "register memory, for which ranks need ulimit -l unlimited");
    send_entry_.lkey = registration_->lkey;
    send_request_.opcode = IBV_WR_SEND;
    send_request_.sg_list = &send_entry_;
    send_request_.num_sge = 1;
    for (std::size_t index = 0; index < kBatch; ++index) {
        receive_entries_.at(index) = {0, kRoutingHeader + kLongestDatagram, registration_->lkey};
        receive_requests_.at(index) = {0,
                                       index + 1 < kBatch ? &receive_requests_[index + 1] : nullptr,
                                       &receive_entries_.at(index), 1};
    }
}

// The queue pair keeps its number, so its peers see no more than a loss.
void VerbsPort::restart() {
    device_.make_ready(queue_pair_.get(), address_.qkey);
    for (ibv_cq* queue : {sends_.get(), receives_.get()})
        for (ibv_wc stale{}; ibv_poll_cq(queue, 1, &stale) > 0;) {
        }
    posted_ = completed_ = 0;
    is_complete_.assign(send_slots_, false);
    unposted_ = 0;
    for (std::size_t number = send_slots_; number < send_slots_ + receive_slots_; ++number) {
        receive_requests_.at(unposted_).wr_id = number;
        if (++unposted_ == kBatch)
            post_receives();
    }
}

void VerbsPort::post_receives() {
    for (ibv_recv_wr& request : receive_requests_)
        request.sg_list->addr =
            reinterpret_cast<std::uintptr_t>(slot(request.wr_id)) - kRoutingHeader;
    ibv_recv_wr* refused = nullptr;
    has_had_error_ |= ibv_post_recv(queue_pair_.get(), receive_requests_.data(), &refused) != 0;
    unposted_ = 0;
}

// Some adapters stop a queue pair for one bad datagram.
void VerbsPort::check_state() {
    has_had_error_ = false;
    ibv_qp_attr now{};
    ibv_qp_init_attr made{};
    if (ibv_query_qp(queue_pair_.get(), &now, IBV_QP_STATE, &made) != 0 ||
        now.qp_state != IBV_QPS_RTS)
        restart();
}

bool VerbsPort::poll(Arrivals& arrivals) {
    std::array<ibv_wc, kBatch> completions;
    const int count = ibv_poll_cq(receives_.get(), kBatch, completions.data());
    for (int index = 0; index < count; ++index) {
        const ibv_wc& completion = completions[static_cast<std::size_t>(index)];
        const std::size_t size = std::size_t{completion.byte_len} - kRoutingHeader;
        if (completion.status == IBV_WC_SUCCESS && size <= kLongestDatagram) [[likely]] {
            arrivals.datagram_arrived({slot(completion.wr_id), size});
        } else {
            has_had_error_ = true;
            if (completion.status != IBV_WC_WR_FLUSH_ERR)
                arrivals.garbage_arrived();
        }
        receive_requests_[unposted_].wr_id = completion.wr_id;
        if (++unposted_ == kBatch)
            post_receives();
    }
    if (has_had_error_) [[unlikely]]
        check_state();
    return count > 0;
}

// True if a slot has become free.
bool VerbsPort::reap_sends() {
    std::array<ibv_wc, kBatch> completions;
    const int count = ibv_poll_cq(sends_.get(), kBatch, completions.data());
    for (const ibv_wc& completion :
         std::span(completions).first(static_cast<std::size_t>(std::max(count, 0)))) {
        has_had_error_ |= completion.status != IBV_WC_SUCCESS;
        is_complete_[completion.wr_id % send_slots_] = true;
    }
    const std::uint32_t before = completed_;
    for (std::uint32_t last = 0;
         is_complete_[last = (completed_ + sends_per_signal_ - 1) % send_slots_];
         completed_ += sends_per_signal_)
        is_complete_[last] = false;
    return completed_ != before;
}

bool VerbsPort::resolve(Destination& to) const {
    if (std::chrono::steady_clock::now() >= to.next_attempt) {
        to.handle.reset(device_.make_handle(to.address));
        to.next_attempt = deadline_in(kBetweenResolutions);
    }
    return to.handle != nullptr;
}

// What cannot be sent is lost like any other datagram.
void VerbsPort::send(Destination& to, std::uint32_t queue_pair, std::uint32_t qkey,
                     std::size_t size) {
    if (!to.handle && !resolve(to)) [[unlikely]]
        return;
    send_entry_.addr = reinterpret_cast<std::uintptr_t>(slot(posted_ & (send_slots_ - 1)));
    send_entry_.length = static_cast<std::uint32_t>(size);
    send_request_.wr_id = posted_;
    send_request_.send_flags =
        (size <= most_inline_ ? IBV_SEND_INLINE : 0) |
        (((posted_ + 1) & (sends_per_signal_ - 1)) == 0 ? IBV_SEND_SIGNALED : 0);
    send_request_.wr.ud = {to.handle.get(), queue_pair, qkey};
    ibv_send_wr* refused = nullptr;
    if (ibv_post_send(queue_pair_.get(), &send_request_, &refused) == 0)
        ++posted_;
    else
        has_had_error_ = true;
}

std::unique_ptr<Path> VerbsPort::path_to(ConstBytes address) {
    const auto peer = PortAddress::decode(address);
    expect(peer.has_value(), "it is the address of another kind of port");
    const auto place =
        destinations_.try_emplace({peer->gid.bytes, peer->lid}, Destination{*this, *peer}).first;
    return std::make_unique<VerbsPath>(place->second, *peer);
}

Arming VerbsPort::arm(net::PollSet& events) {
    if (!channel_)
        return Arming::impossible;
    unsigned signals = 0;
    ibv_cq* queue = nullptr;
    for (void* context = nullptr; ibv_get_cq_event(channel_.get(), &queue, &context) == 0;)
        ++signals;
    ibv_ack_cq_events(receives_.get(), signals);
    if (ibv_req_notify_cq(receives_.get(), 0) != 0)
        return Arming::impossible;
    events.add(channel_->fd, POLLIN);
    return signals != 0 ? Arming::signalled : Arming::quiet;
}

} // namespace

std::unique_ptr<Port> open_verbs_port(const std::string& name, const FabricSettings& settings) {
    return std::make_unique<VerbsPort>(name, settings);
}

} // namespace mpisecure::rdma
