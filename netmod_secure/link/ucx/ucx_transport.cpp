#include "link/ucx/ucx_transport.h"

#include "base/block_pool.h"
#include "base/list.h"
#include "base/slab.h"
#include "base/text.h"
#include "link/boot_id.h"
#include "link/flusher.h"
#include "link/ucx/resources.h"
#include "link/ucx/worker.h"

#include <deque>
#include <list>
#include <utility>

namespace mpisecure {
namespace {

// Limits on the buffers that UCX holds, for one peer and for all. Past the second, each peer may
// still have one, so peers that stall cannot stop the others.
constexpr std::size_t kLinkBacklog = 512 * kKiB;
constexpr std::size_t kTotalBacklog = 16 * kMiB;
// The flusher cannot send without also receiving. It stops at this much.
constexpr std::size_t kMostDeferred = 64 * kMiB;

class UcxTransport;
class UcxLink;

// A record's buffer, from reserve() until UCX has finished with it.
struct SendDescriptor : ListNode {
    std::uint32_t id = 0;
    UcxLink* link = nullptr;
    Block buffer;
    std::size_t size = 0;
};

class UcxLink final : public Link {
  public:
    UcxLink(UcxTransport& transport, ProcessId peer, ucp_ep_h endpoint, std::string transport_name)
        : Link({record_size_for(transport_name)}), transport_(transport), peer_(peer),
          endpoint_(endpoint), name_(std::move(transport_name)) {}
    virtual ~UcxLink() = default;

    Bytes reserve(std::size_t size) override;
    void commit(SealedRecord record) override;
    bool drain() override;
    void close() override;
    [[nodiscard]] std::string name() const override { return name_ + " (UCX)"; }
    [[nodiscard]] bool may_reorder() const override { return true; }

  private:
    friend UcxTransport;

    UcxTransport& transport_;
    ProcessId peer_;
    ucp_ep_h endpoint_; // null once closed
    std::string name_;
    std::size_t buffered_ = 0;
    std::optional<void*> flush_; // UCX's request, or null once that has finished
    bool failed_ = false;
};

// The mutex covers UCX and all that its callbacks touch, which the flusher's thread runs too.
class UcxTransport final : public Transport, Lender {
  public:
    explicit UcxTransport(const UcxOptions& options)
        : worker_(std::make_unique<UcxWorker>(options, on_arrival, this)),
          memory_domain_(
              std::ranges::any_of(worker_->transports(), is_shared_memory) ? short_boot_id() : "") {
    }
    ~UcxTransport() override {
        flusher_.reset();
        release_loans();
    }

    [[nodiscard]] std::vector<Byte> address() const override;
    [[nodiscard]] std::vector<std::string> devices() const override {
        return worker_->transports();
    }
    [[nodiscard]] bool reaches(ConstBytes /*address*/) const override { return true; }
    Link& connect(const Card& peer, ConstBytes address) override;
    bool poll(LinkListener& listener) override;
    [[nodiscard]] Level backlog() const override {
        const std::scoped_lock lock(mutex_);
        return backlog_;
    }

    Bytes reserve(UcxLink& link, std::size_t size);
    void commit(UcxLink& link, ConstBytes record);
    bool drain(UcxLink& link);
    void close(UcxLink& link);

  private:
    // It may end inside a callback, so UCX gets the memory back at the next poll.
    class DataLoan final : public Loan {
      public:
        DataLoan(UcxTransport& transport, void* data) : transport_(transport), data_(data) {}
        ~DataLoan() override { transport_.returned_.push_back(data_); }

      private:
        UcxTransport& transport_;
        void* data_;
    };

    static ucs_status_t on_arrival(void* transport, const void* header, std::size_t header_size,
                                   void* data, std::size_t size, const ucp_am_recv_param_t* param);
    static void on_sent(void* request, ucs_status_t status, void* descriptor);
    static void on_error(void* transport, ucp_ep_h endpoint, ucs_status_t status);

    std::unique_ptr<Loan> lend() override {
        return std::make_unique<DataLoan>(*this, std::exchange(lendable_, nullptr));
    }
    void release(SendDescriptor& descriptor);
    void release_loans();
    void note_failure(UcxLink& link, ucs_status_t status);
    Flusher::Result flush();

    mutable std::mutex mutex_;
    LinkListener* listener_ = nullptr; // during poll()
    std::exception_ptr listeners_error_;
    void* lendable_ = nullptr;
    std::vector<void*> returned_;
    std::deque<std::vector<Byte>> deferred_; // what arrived while the flusher ran
    std::size_t deferred_bytes_ = 0;
    std::deque<std::pair<ProcessId, ucs_status_t>> failures_;
    unsigned polls_with_failure_ = 0;
    // What UCX registers with an adapter holds ciphertext alone, before and after.
    BlockPool buffers_{BlockPool::OwnPages()};
    Slab<SendDescriptor> descriptors_;
    List<SendDescriptor> reserved_;
    std::size_t buffered_ = 0;
    Level backlog_;
    std::list<UcxLink> links_;
    // After those, because it may still call back as it goes.
    std::unique_ptr<UcxWorker> worker_;
    std::string memory_domain_;
    std::optional<Flusher> flusher_{std::in_place, mutex_, [this] { return flush(); }};
};

Bytes UcxLink::reserve(std::size_t size) {
    return transport_.reserve(*this, size);
}

void UcxLink::commit(SealedRecord record) {
    transport_.commit(*this, record.bytes());
}

bool UcxLink::drain() {
    return transport_.drain(*this);
}

void UcxLink::close() {
    transport_.close(*this);
}

// The size of the memory domain 1, that domain, and UCX's own address.
std::vector<Byte> UcxTransport::address() const {
    const std::vector<Byte> worker = worker_->address();
    std::vector<Byte> encoded(1 + memory_domain_.size() + worker.size());
    Writer out(encoded);
    out.put(static_cast<std::uint8_t>(memory_domain_.size()));
    out.put(bytes_of(memory_domain_));
    out.put(worker);
    return encoded;
}

Link& UcxTransport::connect(const Card& peer, ConstBytes address) {
    Reader in(address);
    const std::string_view domain = text_of(in.take(in.get<std::uint8_t>()));
    ucp_ep_params_t params{};
    params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    params.address = reinterpret_cast<const ucp_address_t*>(in.take(in.remaining()).data());
    // Asking for errors would rule out UCX's shared memory.
    if (domain.empty() || domain != memory_domain_) {
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
        params.err_handler = {on_error, this};
    }
    const std::scoped_lock lock(mutex_);
    ucp_ep_h endpoint = nullptr;
    const ucs_status_t status = ucp_ep_create(worker_->get(), &params, &endpoint);
    UcxLink& link = status == UCS_OK
                        ? links_.emplace_back(*this, peer.id(), endpoint, transport_of(endpoint))
                        : links_.emplace_back(*this, peer.id(), nullptr, "none");
    if (status != UCS_OK)
        note_failure(link, status);
    return link;
}

Bytes UcxTransport::reserve(UcxLink& link, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (link.failed_ ||
        (link.buffered_ != 0 && (link.buffered_ >= kLinkBacklog || buffered_ >= kTotalBacklog)))
        return {};
    SendDescriptor& descriptor = descriptors_.acquire();
    descriptor.link = &link;
    descriptor.buffer = buffers_.take(size);
    descriptor.size = size;
    link.buffered_ += buffers_.capacity_for(size);
    buffered_ += buffers_.capacity_for(size);
    reserved_.push_back(descriptor);
    return {descriptor.buffer.get(), size};
}

void UcxTransport::commit(UcxLink& link, ConstBytes record) {
    const std::scoped_lock lock(mutex_);
    if (reserved_.empty() || reserved_.front().buffer.get() != record.data())
        fail("internal error: a record was committed out of turn");
    SendDescriptor& descriptor = reserved_.pop_front();
    ucp_request_param_t params; // UCX reads only the fields in the mask
    params.op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_AM_SEND_FLAG_EAGER;
    params.cb.send = on_sent;
    params.user_data = &descriptor;
    void* request = link.failed_ ? nullptr
                                 : ucp_am_send_nbx(link.endpoint_, kRecordHandler, nullptr, 0,
                                                   record.data(), record.size(), &params);
    if (UCS_PTR_IS_PTR(request)) {
        backlog_.raise(record.size());
        return flusher_->set_backlog(true);
    }
    if (request != nullptr)
        note_failure(link, UCS_PTR_STATUS(request));
    release(descriptor);
}

void UcxTransport::on_sent(void* request, ucs_status_t status, void* descriptor) {
    ucp_request_free(request);
    auto& sent = *static_cast<SendDescriptor*>(descriptor);
    UcxTransport& self = sent.link->transport_;
    if (status != UCS_OK)
        self.note_failure(*sent.link, status);
    self.backlog_.lower(sent.size);
    self.release(sent);
}

void UcxTransport::release(SendDescriptor& descriptor) {
    descriptor.link->buffered_ -= buffers_.capacity_for(descriptor.size);
    buffered_ -= buffers_.capacity_for(descriptor.size);
    descriptors_.release(descriptor);
}

bool UcxTransport::drain(UcxLink& link) {
    const std::scoped_lock lock(mutex_);
    if (link.failed_)
        return true;
    if (!link.flush_) {
        const ucp_request_param_t params{};
        void* request = ucp_ep_flush_nbx(link.endpoint_, &params);
        link.flush_ = UCS_PTR_IS_PTR(request) ? request : nullptr;
    }
    if (*link.flush_ != nullptr && ucp_request_check_status(*link.flush_) != UCS_INPROGRESS)
        ucp_request_free(std::exchange(*link.flush_, nullptr));
    return *link.flush_ == nullptr && link.buffered_ == 0;
}

// The link object stays, because UCX may yet finish with its buffers.
void UcxTransport::close(UcxLink& link) {
    const std::scoped_lock lock(mutex_);
    link.failed_ = true;
    std::erase_if(failures_, [&](const auto& failure) { return failure.first == link.peer_; });
    if (link.flush_ && *link.flush_ != nullptr)
        ucp_request_free(std::exchange(*link.flush_, nullptr));
    if (link.endpoint_ == nullptr)
        return;
    const ucp_request_param_t params{};
    void* request = ucp_ep_close_nbx(std::exchange(link.endpoint_, nullptr), &params);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request); // it finishes by itself
}

void UcxTransport::on_error(void* transport, ucp_ep_h endpoint, ucs_status_t status) {
    auto& self = *static_cast<UcxTransport*>(transport);
    for (UcxLink& link : self.links_)
        if (link.endpoint_ == endpoint)
            self.note_failure(link, status);
}

void UcxTransport::note_failure(UcxLink& link, ucs_status_t status) {
    if (!std::exchange(link.failed_, true))
        failures_.emplace_back(link.peer_, status);
}

// An exception must not cross UCX's frames. After one, nothing more is handed over.
ucs_status_t UcxTransport::on_arrival(void* transport, const void* /*header*/,
                                      std::size_t /*header_size*/, void* data, std::size_t size,
                                      const ucp_am_recv_param_t* param) {
    auto& self = *static_cast<UcxTransport*>(transport);
    if (self.listeners_error_)
        return UCS_OK;
    // We never send by UCX's rendezvous. Its descriptor is no record, and is refused as none.
    const bool is_record = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0;
    const bool can_lend = is_record && (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA) != 0;
    const ConstBytes bytes = is_record ? bytes_at(data, size) : ConstBytes();
    self.lendable_ = data;
    try {
        if (self.listener_ != nullptr) {
            self.listener_->record_arrived(
                {.bytes = bytes,
                 .in_order = false,
                 .lender = can_lend ? static_cast<Lender*>(&self) : nullptr});
        } else {
            self.deferred_.emplace_back(bytes.begin(), bytes.end());
            self.deferred_bytes_ += bytes.size() + kCacheLine;
        }
    } catch (...) {
        self.listeners_error_ = std::current_exception();
    }
    return can_lend && self.lendable_ == nullptr ? UCS_INPROGRESS : UCS_OK;
}

void UcxTransport::release_loans() {
    for (void* data : returned_)
        ucp_am_data_release(worker_->get(), data);
    returned_.clear();
}

bool UcxTransport::poll(LinkListener& listener) {
    flusher_->note_poll();
    const std::scoped_lock lock(mutex_);
    release_loans();
    bool happened = !deferred_.empty();
    for (deferred_bytes_ = 0; !deferred_.empty(); deferred_.pop_front())
        listener.record_arrived({.bytes = deferred_.front(), .in_order = false});
    const bool failed_before = !failures_.empty();
    listener_ = &listener;
    happened = ucp_worker_progress(worker_->get()) != 0 || happened;
    listener_ = nullptr;
    if (listeners_error_) [[unlikely]]
        std::rethrow_exception(listeners_error_);
    // A peer's last records come first, unless other traffic never pauses.
    if (failed_before && (!happened || ++polls_with_failure_ % 1024 == 0)) [[unlikely]] {
        const auto [peer, status] = failures_.front();
        failures_.pop_front();
        listener.link_failed(peer, concat("UCX reports: ", ucs_status_string(status)));
    }
    flusher_->set_backlog(backlog_.now != 0);
    return happened;
}

Flusher::Result UcxTransport::flush() {
    constexpr int kMostRounds = 64;
    int rounds = 0;
    while (rounds < kMostRounds && deferred_bytes_ < kMostDeferred &&
           ucp_worker_progress(worker_->get()) != 0)
        ++rounds;
    if (backlog_.now == 0)
        return Flusher::Result::finished;
    return rounds != 0 ? Flusher::Result::progressed : Flusher::Result::stalled;
}

} // namespace

std::unique_ptr<Transport> make_ucx_transport(const UcxOptions& options) {
    return std::make_unique<UcxTransport>(options);
}

std::string ucx_version() {
    return ucp_get_version_string();
}

} // namespace mpisecure
