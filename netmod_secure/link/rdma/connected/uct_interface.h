#pragma once

#include "link/rdma/connected/uct_domain.h"
#include "link/rdma/rail.h"

namespace mpisecure::rdma {

// One of UCT's transports on one device. We use only its active messages.
class UctInterface final : public Connector, Lender {
  public:
    // What an active message holds. A datagram is accepted only by a UctPort's interface.
    enum Handler : std::uint8_t { segment, datagram };

    // Fails with the cause.
    UctInterface(std::shared_ptr<UctDomain> domain, const UctDomain::Resource& resource,
                 const UcxSettings& settings);
    ~UctInterface() override;

    [[nodiscard]] std::string name() const override {
        return concat(resource_.transport, "/", resource_.device, " (UCX)");
    }
    [[nodiscard]] std::size_t mtu() const override {
        return about_.cap.am.max_bcopy - sizeof(std::uint64_t);
    }
    bool poll(Arrivals& arrivals) override;
    Arming arm(net::PollSet& events) override;
    std::unique_ptr<Connection> open() override;
    [[nodiscard]] std::size_t connections() const override;

    [[nodiscard]] double bandwidth() const {
        return about_.bandwidth.dedicated + about_.bandwidth.shared;
    }
    // Whether an endpoint needs no counterpart, only the address of the peer's interface.
    [[nodiscard]] bool connects_to_interfaces() const {
        return (about_.cap.flags & UCT_IFACE_FLAG_CONNECT_TO_IFACE) != 0;
    }
    [[nodiscard]] std::vector<Byte> address(ConstBytes of_endpoint = {}) const;
    // Throws Malformed.
    [[nodiscard]] bool reaches(ConstBytes address) const;

  private:
    friend class UctEndpoint;
    class DescriptorLoan;

    struct Handle : mpisecure::NonCopyable {
        Handle(UctInterface& owner, const uct_ep_params_t& params);
        ~Handle();

        UctInterface& interface;
        uct_ep_h endpoint = nullptr;
        const char* failure = nullptr;
    };

    // UCX's TCP pairs up two processes' endpoints in the order of their making, and ends both with
    // either. So there is one for each peer's interface, and it stays.
    std::shared_ptr<Handle> handle_to(ConstBytes address);

    // rc_mlx5 crashes on a completion for an endpoint that has gone. So one is destroyed only once
    // it has none to come.
    void close(std::shared_ptr<Handle> handle);
    [[gnu::noinline]] void go_on_closing();
    void set_handlers();
    std::unique_ptr<Loan> lend() override;
    // Null if UCT needs to copy the record.
    uct_mem_h registration_of(const Chunk& chunk) {
        if (chunk.number >= registrations_.size() || !registrations_[chunk.number]) [[unlikely]]
            register_chunk(chunk);
        return registrations_[chunk.number].value();
    }
    [[gnu::noinline]] void register_chunk(const Chunk& chunk);
    template <class Work>
    void in_callback(Work work) noexcept;
    static ucs_status_t on_segment(void* self, void* data, std::size_t size, unsigned flags);
    static ucs_status_t on_datagram(void* self, void* data, std::size_t size, unsigned flags);
    static ucs_status_t on_garbage(void* self, void* data, std::size_t size, unsigned flags);
    static ucs_status_t on_error(void* self, uct_ep_h endpoint, ucs_status_t status);

    const UctLibrary& uct_ = UctLibrary::get();
    std::shared_ptr<UctDomain> domain_;
    UctDomain::Resource resource_;
    uct_iface_attr_t about_{};
    int event_descriptor_ = -1;
    std::map<uct_ep_h, Handle*> handles_;
    std::map<std::vector<Byte>, std::shared_ptr<Handle>> by_address_;
    std::vector<std::shared_ptr<Handle>> closing_;
    std::size_t connections_ = 0;
    bool has_had_endpoint_ = false;
    std::vector<std::optional<uct_mem_h>> registrations_; // by chunk
    Arrivals* arrivals_ = nullptr;                        // during poll()
    std::exception_ptr arrivals_error_;
    void* lendable_ = nullptr;
    std::vector<void*> returned_;
    UcxOwned<ucs_async_context_t*> async_{nullptr, uct_.ucs_async_context_destroy};
    UcxOwned<uct_worker_h> worker_{nullptr, uct_.uct_worker_destroy};
    UcxOwned<uct_iface_h> interface_{nullptr, uct_.uct_iface_close};
};

} // namespace mpisecure::rdma
