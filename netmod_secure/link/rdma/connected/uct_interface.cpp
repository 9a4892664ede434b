#include "link/rdma/connected/uct_interface.h"

#include "link/rdma/connected/uct_endpoint.h"

namespace mpisecure::rdma {

// It may end inside a callback, so UCT gets the memory back at the next poll.
class UctInterface::DescriptorLoan final : public Loan {
  public:
    DescriptorLoan(UctInterface& lender, void* data) : lender_(lender), data_(data) {}
    ~DescriptorLoan() override { lender_.returned_.push_back(data_); }

  private:
    UctInterface& lender_;
    void* data_;
};

UctInterface::UctInterface(std::shared_ptr<UctDomain> domain, const UctDomain::Resource& resource,
                           const UcxSettings& settings)
    : domain_(std::move(domain)), resource_(resource) {
    ucs_async_context_t* async = nullptr;
    uct_.check(uct_.ucs_async_context_create(UCS_ASYNC_MODE_THREAD_MUTEX, &async), "start");
    async_.reset(async);
    uct_worker_h worker = nullptr;
    uct_.check(uct_.uct_worker_create(async, UCS_THREAD_MODE_SERIALIZED, &worker), "start");
    worker_.reset(worker);
    uct_iface_config_t* read = nullptr;
    uct_.check(uct_.uct_md_iface_config_read(domain_->get(), resource.transport.c_str(), nullptr,
                                             nullptr, &read),
               "read its settings");
    const UcxOwned<void*> config(read, uct_.uct_config_release);
    if (domain_->filter() != nullptr)
        configure_connections(read, resource.transport, settings);

    uct_iface_params_t params{};
    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE |
                        UCT_IFACE_PARAM_FIELD_ERR_HANDLER | UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG |
                        UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT | UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET |
                        UCT_IFACE_PARAM_FIELD_FEATURES;
    params.open_mode = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device = {resource.transport.c_str(), resource.device.c_str()};
    params.err_handler = on_error;
    params.err_handler_arg = this;
    params.am_alignment = kCacheLine; // also the cipher's widest load
    params.am_align_offset = sizeof(std::uint64_t);
    params.features = UCT_IFACE_FEATURE_AM;
    uct_iface_h interface = nullptr;
    uct_.check(uct_.uct_iface_open(domain_->get(), worker, &params, read, &interface),
               concat("open ", resource.transport, "/", resource.device));
    interface_.reset(interface);
    uct_.check(uct_.uct_iface_query(interface, &about_), "describe a transport");
    if ((about_.cap.flags & UCT_IFACE_FLAG_AM_BCOPY) == 0 || about_.cap.am.max_bcopy < kKiB)
        fail("UCX's ", resource.transport, " does not carry messages of 1 KiB");
    set_handlers();
    constexpr std::uint64_t kSignals = UCT_IFACE_FLAG_EVENT_RECV | UCT_IFACE_FLAG_EVENT_FD;
    if ((about_.cap.event_flags & kSignals) == kSignals)
        uct_.check(uct_.uct_iface_event_fd_get(interface, &event_descriptor_), "signal arrivals");
    uct_iface_progress_enable(interface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
    if (domain_->filter() != nullptr)
        domain_->filter()->check_registrations();
}

// UCT's own handler for an unused id logs a backtrace each time.
void UctInterface::set_handlers() {
    for (std::uint8_t id = 0; id < UCT_AM_ID_MAX; ++id) {
        const uct_am_callback_t handler = id == segment                                ? on_segment
                                          : id == datagram && connects_to_interfaces() ? on_datagram
                                                                                       : on_garbage;
        uct_.check(uct_.uct_iface_set_am_handler(interface_.get(), id, handler, this, 0),
                   "receive messages");
    }
}

UctInterface::~UctInterface() {
    std::ranges::for_each(returned_, uct_iface_release_desc);
    closing_.clear();
    by_address_.clear();
    interface_.reset();
    for (const std::optional<uct_mem_h>& registration : registrations_)
        if (registration.value_or(nullptr) != nullptr)
            uct_.uct_md_mem_dereg(domain_->get(), *registration);
}

std::vector<Byte> UctInterface::address(ConstBytes of_endpoint) const {
    std::vector<Byte> device(about_.device_addr_len);
    std::vector<Byte> interface(about_.iface_addr_len);
    uct_.check(uct_.uct_iface_get_device_address(
                   interface_.get(), reinterpret_cast<uct_device_addr_t*>(device.data())),
               "give its address");
    if (!interface.empty())
        uct_.check(uct_.uct_iface_get_address(
                       interface_.get(), reinterpret_cast<uct_iface_addr_t*>(interface.data())),
                   "give its address");
    return UctAddress{bytes_of(resource_.transport), device, interface, of_endpoint}.encode();
}

bool UctInterface::reaches(ConstBytes address) const {
    if (!UctAddress::is_of(resource_.transport, address))
        return false;
    const UctAddress peer = UctAddress::decode(address);
    return uct_.uct_iface_is_reachable(interface_.get(), peer.of_device(), peer.of_interface()) !=
           0;
}

UctInterface::Handle::Handle(UctInterface& owner, const uct_ep_params_t& params)
    : interface(owner) {
    uct_ep_params_t whole = params;
    whole.field_mask |= UCT_EP_PARAM_FIELD_IFACE;
    whole.iface = owner.interface_.get();
    owner.uct_.check(owner.uct_.uct_ep_create(&whole, &endpoint), "make an endpoint");
    owner.handles_[endpoint] = this;
    owner.has_had_endpoint_ = true;
}

UctInterface::Handle::~Handle() {
    interface.handles_.erase(endpoint);
    interface.uct_.uct_ep_destroy(endpoint);
}

std::shared_ptr<UctInterface::Handle> UctInterface::handle_to(ConstBytes address) {
    std::shared_ptr<Handle>& handle = by_address_[{address.begin(), address.end()}];
    if (!handle) {
        const UctAddress peer = UctAddress::decode(address);
        uct_ep_params_t params{};
        params.field_mask = UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
        params.dev_addr = peer.of_device();
        params.iface_addr = peer.of_interface();
        handle = std::make_shared<Handle>(*this, params);
    }
    return handle;
}

void UctInterface::close(std::shared_ptr<Handle> handle) {
    closing_.push_back(std::move(handle));
    go_on_closing();
}

void UctInterface::go_on_closing() {
    std::erase_if(closing_, [](const std::shared_ptr<Handle>& handle) {
        const ucs_status_t status = uct_ep_flush(handle->endpoint, UCT_FLUSH_FLAG_CANCEL, nullptr);
        return status != UCS_INPROGRESS && status != UCS_ERR_NO_RESOURCE;
    });
}

std::unique_ptr<Connection> UctInterface::open() {
    return std::make_unique<UctEndpoint>(*this, segment);
}

std::size_t UctInterface::connections() const {
    return domain_->filter() != nullptr ? domain_->filter()->queue_pairs() : connections_;
}

void UctInterface::register_chunk(const Chunk& chunk) {
    registrations_.resize(std::max(registrations_.size(), chunk.number + 1));
    uct_mem_h registration = nullptr;
    const bool is_registered =
        domain_->filter() != nullptr && (about_.cap.flags & UCT_IFACE_FLAG_AM_ZCOPY) != 0 &&
        uct_.uct_md_mem_reg(domain_->get(), chunk.start, Chunk::kSize,
                            UCT_MD_MEM_ACCESS_LOCAL_READ | UCT_MD_MEM_ACCESS_LOCAL_WRITE |
                                UCT_MD_MEM_FLAG_HIDE_ERRORS,
                            &registration) == UCS_OK;
    registrations_[chunk.number] = is_registered ? registration : nullptr;
}

bool UctInterface::poll(Arrivals& arrivals) {
    if (!has_had_endpoint_ && !connects_to_interfaces())
        return false;
    if (!returned_.empty()) [[unlikely]] {
        std::ranges::for_each(returned_, uct_iface_release_desc);
        returned_.clear();
    }
    arrivals_ = &arrivals;
    const bool happened = uct_.progress(worker_.get()) != 0;
    arrivals_ = nullptr;
    if (!closing_.empty()) [[unlikely]]
        go_on_closing();
    if (arrivals_error_) [[unlikely]]
        std::rethrow_exception(arrivals_error_);
    return happened;
}

Arming UctInterface::arm(net::PollSet& events) {
    if (event_descriptor_ < 0)
        return Arming::impossible;
    const ucs_status_t status = uct_.uct_iface_event_arm(interface_.get(), UCT_EVENT_RECV);
    events.add(event_descriptor_, POLLIN);
    return status == UCS_OK         ? Arming::quiet
           : status == UCS_ERR_BUSY ? Arming::signalled
                                    : Arming::impossible;
}

// An exception must not cross UCT's frames. After one, nothing more is handed over.
template <class Work>
void UctInterface::in_callback(Work work) noexcept {
    try {
        if (arrivals_ != nullptr && !arrivals_error_)
            work(*arrivals_);
    } catch (...) {
        arrivals_error_ = std::current_exception();
    }
}

// A packet that is shorter than UCT's own header comes with a size of about 4 GiB.
ucs_status_t UctInterface::on_segment(void* self, void* data, std::size_t size, unsigned flags) {
    auto& own = *static_cast<UctInterface*>(self);
    if (size <= sizeof(std::uint64_t) || size > own.about_.cap.am.max_bcopy) [[unlikely]]
        return on_garbage(self, data, size, flags);
    own.lendable_ = data;
    own.in_callback([&](Arrivals& arrivals) {
        Reader in(bytes_at(data, size));
        const auto prefix = in.get<std::uint64_t>();
        arrivals.segment_arrived(prefix, in.take(in.remaining()),
                                 (flags & UCT_CB_PARAM_FLAG_DESC) != 0 ? static_cast<Lender*>(&own)
                                                                       : nullptr);
    });
    return own.lendable_ == nullptr ? UCS_INPROGRESS : UCS_OK;
}

ucs_status_t UctInterface::on_datagram(void* self, void* data, std::size_t size, unsigned flags) {
    auto& own = *static_cast<UctInterface*>(self);
    if (size > own.about_.cap.am.max_bcopy) [[unlikely]]
        return on_garbage(self, data, size, flags);
    own.in_callback([&](Arrivals& arrivals) { arrivals.datagram_arrived(bytes_at(data, size)); });
    return UCS_OK;
}

ucs_status_t UctInterface::on_garbage(void* self, void* /*data*/, std::size_t /*size*/,
                                      unsigned /*flags*/) {
    static_cast<UctInterface*>(self)->in_callback(
        [](Arrivals& arrivals) { arrivals.garbage_arrived(); });
    return UCS_OK;
}

ucs_status_t UctInterface::on_error(void* self, uct_ep_h endpoint, ucs_status_t status) {
    auto& own = *static_cast<UctInterface*>(self);
    if (const auto found = own.handles_.find(endpoint); found != own.handles_.end())
        found->second->failure = own.uct_.ucs_status_string(status);
    return UCS_OK;
}

std::unique_ptr<Loan> UctInterface::lend() {
    return std::make_unique<DescriptorLoan>(*this, std::exchange(lendable_, nullptr));
}

} // namespace mpisecure::rdma
