// A seeded RDMA fabric with a clock of its own: ports of 100 Gb/s around one switch.
#pragma once

#include "link/rdma/rdma_transport.h"
#include "link_ends.h"

namespace mpisecure {

class SimulatedPort;

// For measuring: it only counts what arrives, and its records are not sealed anew.
class BareEnd final : public LinkListener {
  public:
    BareEnd(std::unique_ptr<Transport> made, const Placement& placement);
    virtual ~BareEnd() = default;

    Link& connect(const BareEnd& to) {
        return transport->connect(to.identity.card(), to.identity.card().address());
    }
    bool poll() { return transport->poll(*this); }
    static bool try_send(Link& link, std::size_t size);

    Identity identity;
    std::unique_ptr<Transport> transport;
    std::size_t bytes_arrived = 0;

  private:
    void record_arrived(const IncomingRecord& record) override {
        bytes_arrived += record.bytes.size();
    }
    void link_failed(ProcessId /*peer*/, const std::string& cause) override { fail(cause); }
    void stream_damaged(ProcessId /*peer*/, const char* reason) override { fail(reason); }
};

class Fabric : NonCopyable {
  public:
    using Duration = std::chrono::nanoseconds;
    static constexpr double kBytesPerNanosecond = 12.5;

    explicit Fabric(unsigned seed) : random(seed) {}

    // Ports are numbered from zero, as they are made.
    std::unique_ptr<Transport> make_transport(rdma::RdmaOptions options);
    std::unique_ptr<BareEnd> make_sender(std::uint32_t rank, const rdma::RdmaOptions& options,
                                         std::uint32_t job_size) {
        return std::make_unique<BareEnd>(make_transport(options), Placement{"job", rank, job_size});
    }

    [[nodiscard]] Duration elapsed() const { return now_; }
    void pass(Duration time);
    // The ports at which something has arrived since the last such question.
    std::vector<std::size_t> take_woken() { return std::exchange(woken_, {}); }
    // As a stranger would.
    void inject_datagram(std::size_t port, Buffer datagram);
    void inject_segment(std::size_t port, std::uint64_t prefix, Buffer bytes);

    std::mt19937 random;
    std::size_t mtu = 4096;
    Duration latency{2500};
    // The shares of datagrams.
    double loss = 0;
    double duplicates = 0;
    double reordering = 0;
    std::size_t switch_queue = kMiB;  // for each port; it drops what does not fit
    std::size_t receive_queue = 2048; // datagrams
    // False drops it.
    std::function<bool(std::size_t to, Buffer& datagram)> tap;
    std::function<bool(std::size_t to, std::uint64_t prefix)> tap_segment;
    const char* why_no_connection = nullptr;
    Liveness probes_find = Liveness::away;

    std::size_t datagrams = 0;
    std::size_t segments = 0;
    std::size_t overflows = 0;

  private:
    friend SimulatedPort;
    friend class SimulatedConnector;

    struct Packet {
        std::size_t to;
        Buffer bytes;
        std::optional<std::uint64_t> prefix{}; // of a segment
        bool has_passed_switch = false;
    };
    struct Attachment {
        bool is_alive = true;
        Duration sends_until{};
        Duration receives_until{};
        std::deque<Packet> datagrams{};
        std::deque<Packet> segments{};
    };

    bool happens(double share) { return std::bernoulli_distribution(share)(random); }
    [[nodiscard]] bool has_room(std::size_t port) const;
    void send(std::size_t from, Packet packet);
    void arrive(Packet packet);

    Duration now_{};
    std::deque<Attachment> attachments_;
    std::multimap<Duration, Packet> under_way_;
    std::vector<std::size_t> woken_;
};

// Two or more ends on a fabric, whose records are sealed and compared.
class OnFabric : public testing::Test {
  protected:
    LinkEnd& add_end(const rdma::RdmaOptions& options = {}) {
        return *ends.emplace_back(std::make_unique<LinkEnd>(
            fabric.make_transport(options), static_cast<std::uint32_t>(ends.size())));
    }

    // Steps are short while anything happens.
    template <class Condition>
    testing::AssertionResult run_until(Condition condition,
                                       Fabric::Duration limit = std::chrono::seconds(30)) {
        using namespace std::chrono_literals;
        Fabric::Duration step = 1us;
        for (limit += fabric.elapsed(); !condition(); fabric.pass(step)) {
            if (fabric.elapsed() > limit)
                return testing::AssertionFailure() << "it never happened";
            bool happened = false;
            for (const auto& end : ends)
                happened = (end.get() != stopped && end->transport && end->poll()) || happened;
            step = happened ? 1us : std::min<Fabric::Duration>(step + step / 32, 1ms);
        }
        return testing::AssertionSuccess();
    }
    void run_for(Fabric::Duration time) {
        EXPECT_FALSE(run_until([] { return false; }, time));
    }

    void send(LinkEnd& from, Link& link, std::size_t text_size) {
        ASSERT_TRUE(run_until([&] { return from.try_send(link, text_size); }));
    }
    testing::AssertionResult arrives(LinkEnd& from, LinkEnd& to) {
        const auto result =
            run_until([&] { return to.arrived[from.id()].size() == from.sealer.next_sequence(); });
        return result ? to.has_all_of(from) : result;
    }

    Fabric fabric{1};
    std::vector<std::unique_ptr<LinkEnd>> ends;
    const LinkEnd* stopped = nullptr;
};

} // namespace mpisecure
