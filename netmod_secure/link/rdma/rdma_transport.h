// Links over InfiniBand and RoCE. Every pair has datagrams, and the busiest also a connection.
#pragma once

#include "link/rdma/connection_table.h"
#include "link/rdma/link_watch.h"
#include "link/rdma/rdma_address.h"

namespace mpisecure::rdma {

struct RdmaOptions {
    std::size_t rank_on_host = 0;
    std::size_t most_connections = 0;
    bool connects_at_once = false; // and not only once a pair proves busy
    std::chrono::seconds timeout{60};
    std::function<Deadline()> clock = std::chrono::steady_clock::now;
};

class RdmaTransport final : public Transport, Arrivals {
  public:
    // It needs at least one rail.
    RdmaTransport(std::vector<Rail> rails, std::unique_ptr<ProbePort> probe_port,
                  RdmaOptions options);

    [[nodiscard]] const std::vector<Rail>& rails() const { return rails_; }

    [[nodiscard]] std::vector<Byte> address() const override { return address_.encode(); }
    [[nodiscard]] std::vector<std::string> devices() const override;
    void start(Identity& identity) override;
    [[nodiscard]] bool reaches(ConstBytes address) const override {
        return route_to(RdmaAddress::decode(address)).has_value();
    }
    Link& connect(const Card& peer, ConstBytes encoded) override;
    bool poll(LinkListener& listener) override;
    bool watch(net::PollSet& events) override;
    [[nodiscard]] Level backlog() const override { return hub_.backlog; }
    [[nodiscard]] RdmaCounters rdma_counters() const override { return hub_.counters; }

  private:
    [[nodiscard]] std::optional<Route> route_to(const RdmaAddress& peer) const;
    RdmaLink& link_to(ProcessId peer, bool of_other_job);
    void set_path(RdmaLink& link, const PublicKey& key, std::size_t rail, ConstBytes address);
    [[gnu::noinline]] void run_timers();
    void stop_delaying_acks();
    [[gnu::noinline]] void handle_events();
    [[gnu::noinline]] bool serve_ready_links();

    void datagram_arrived(ConstBytes bytes) override;
    void segment_arrived(std::uint64_t prefix, ConstBytes bytes, Lender* lender) override;
    void garbage_arrived() override { ++hub_.counters.rejected; }

    RdmaOptions options_;
    RecordPool records_; // outlives the rails, which register it
    std::vector<Rail> rails_;
    RdmaAddress address_;
    const Identity* identity_ = nullptr;
    std::optional<DatagramChecker> checker_;
    Hub hub_{records_, rails_};
    LinkWatch link_watch_;
    std::vector<std::unique_ptr<RdmaLink>> ranks_;
    std::map<ProcessId, std::unique_ptr<RdmaLink>> foreign_;
    ConnectionTable connections_{hub_, options_.most_connections};
    std::uint64_t useless_segments_ = 0;
    unsigned polls_before_timers_ = 1;
    Deadline acks_due_;
    bool is_armed_ = false;
};

} // namespace mpisecure::rdma
