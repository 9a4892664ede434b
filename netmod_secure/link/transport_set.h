#pragma once

#include "link/link.h"
#include "link/rdma/rail.h"
#include "link/steering.h"
#include "net/tcp_options.h"
#include "settings/settings.h"

namespace mpisecure {

// The transports of this process, as one. A peer gets the first that both cards allow: shared
// memory, then RDMA, then TCP.
class TransportSet final : public Transport {
  public:
    enum Kind : std::uint8_t { shm, rdma, tcp, kKinds };

    // Those that the settings, UCX_TLS, UCX_NET_DEVICES and this host allow, and that a job so
    // placed can use.
    TransportSet(const Settings& settings, const Placement& placement);

    // kKinds if there is none. Throws Malformed if it is no address of ours.
    [[nodiscard]] Kind kind_for(ConstBytes address) const;
    // Among this process and those with these addresses. Throws Malformed.
    [[nodiscard]] bool any_pair_needs_tcp(const std::vector<std::vector<Byte>>& addresses) const;
    [[nodiscard]] bool has(Kind kind) const { return members_.at(kind) != nullptr; }
    // UCX_NET_DEVICES names only adapters, so TCP is just for other jobs that have opened no
    // adapter.
    [[nodiscard]] bool tcp_is_in_reserve() const { return tcp_in_reserve_; }
    // Why a transport that was allowed could not start, if one could not.
    [[nodiscard]] const std::vector<std::string>& problems() const { return problems_; }
    // For a peer that is reached by TCP. Empty if this host has no active adapter, or if UCX_TLS
    // rules RDMA out.
    [[nodiscard]] std::string tcp_fallback_warning(ProcessId peer) const;

    // Empty without the RDMA link.
    [[nodiscard]] std::span<const rdma::Rail> rails() const { return rails_; }

    [[nodiscard]] std::vector<Byte> address() const override;
    [[nodiscard]] std::vector<std::string> devices() const override;
    void start(Identity& identity) override;
    void listen(bool other_jobs) override;
    [[nodiscard]] bool reaches(ConstBytes address) const override {
        return kind_for(address) != kKinds;
    }
    // Fails, with the cause, if it does not reach the peer.
    Link& connect(const Card& peer, ConstBytes address) override;
    bool poll(LinkListener& listener) override;
    bool watch(net::PollSet& events) override;
    std::unique_ptr<SharedBlock> make_shared_block(std::size_t size) override;
    [[nodiscard]] Level backlog() const override;
    [[nodiscard]] RdmaCounters rdma_counters() const override {
        return has(rdma) ? members_[rdma]->rdma_counters() : RdmaCounters();
    }

  private:
    template <class Make>
    void try_to_make(Kind kind, const char* name, Make make);
    std::unique_ptr<Transport> make_rdma(const Settings& settings, const Placement& placement,
                                         const Steering& steering);

    std::optional<ReservedStandardStreams> not_for_ucx_; // its TCP makes sockets at any time
    std::array<std::unique_ptr<Transport>, kKinds> members_;
    std::vector<std::string> problems_;
    std::string active_port_;
    std::string why_no_rdma_;
    std::span<const rdma::Rail> rails_;
    bool tcp_in_reserve_ = false;
    unsigned polls_ = 0;
};

constexpr std::string_view kOnlyUcxWarning =
    "MPIR_CVAR_CH4_SECURE_LINK is ucx. Messages are still sealed, but UCX trusts whoever can reach "
    "its ports: over TCP, they can write a rank's memory";

// The settings' interfaces and ports, or else those of UCX_NET_DEVICES and UCX_TCP_PORT_RANGE.
TcpOptions tcp_options(const Settings& settings);
// The same for probes and the card server, which need TCP even if UCX_NET_DEVICES names only
// adapters.
TcpOptions service_options(const Settings& settings);

} // namespace mpisecure
