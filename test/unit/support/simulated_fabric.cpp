#include "simulated_fabric.h"

namespace mpisecure {
namespace {

// RoCE's headers, and the gap between frames.
constexpr std::size_t kPacketOverhead = 82;

Fabric::Duration time_on_wire(std::size_t size) {
    return Fabric::Duration(static_cast<long>(static_cast<double>(size + kPacketOverhead) /
                                              Fabric::kBytesPerNanosecond));
}

Buffer address_of(std::size_t port) {
    Buffer address;
    append(address, static_cast<std::uint32_t>(port));
    return address;
}

class SimulatedProbes final : public ProbePort {
  public:
    explicit SimulatedProbes(const Fabric& fabric) : fabric_(fabric) {}

    [[nodiscard]] Buffer address() const override { return {}; }
    void answer_probes() override {}
    ProbeTarget target_at(ConstBytes /*address*/) override { return {}; }
    std::unique_ptr<Probe> probe(ProbeTarget /*target*/) override {
        struct Found final : Probe {
            explicit Found(Liveness found) : liveness(found) {}
            Liveness answer() override { return liveness; }
            Liveness liveness;
        };
        return std::make_unique<Found>(fabric_.probes_find);
    }

  private:
    const Fabric& fabric_;
};

} // namespace

class SimulatedPort final : public rdma::Port {
  public:
    SimulatedPort(Fabric& fabric, std::size_t number)
        : fabric_(fabric), number_(number), room_(fabric.mtu) {}
    ~SimulatedPort() override { fabric_.attachments_[number_].is_alive = false; }

    [[nodiscard]] std::string name() const override { return "datagrams"; }
    [[nodiscard]] std::size_t mtu() const override { return room_.size(); }
    [[nodiscard]] Buffer address() const override { return address_of(number_); }
    [[nodiscard]] bool reaches(ConstBytes /*address*/) const override { return true; }
    rdma::Arming arm(net::PollSet& /*events*/) override { return rdma::Arming::impossible; }

    std::unique_ptr<rdma::Path> path_to(ConstBytes address) override {
        const auto to = Reader(address).get<std::uint32_t>();
        expect(to < fabric_.attachments_.size(), "there is no such port");
        return std::make_unique<SimulatedPath>(*this, to);
    }

    bool poll(rdma::Arrivals& arrivals) override {
        auto& queue = fabric_.attachments_[number_].datagrams;
        int count = 0;
        for (; count < 16 && !queue.empty(); ++count, queue.pop_front())
            arrivals.datagram_arrived(queue.front().bytes);
        return count != 0;
    }

  private:
    struct SimulatedPath final : rdma::Path {
        SimulatedPath(SimulatedPort& own, std::size_t other) : from(own), to(other) {}
        Byte* reserve() override {
            return from.fabric_.has_room(from.number_) ? from.room_.data() : nullptr;
        }
        void send(std::size_t size) override {
            from.fabric_.send(from.number_, {to, copy_of(ConstBytes(from.room_).first(size))});
        }

        SimulatedPort& from;
        std::size_t to;
    };

    Fabric& fabric_;
    std::size_t number_;
    Buffer room_;
};

class SimulatedConnector final : public rdma::Connector {
  public:
    SimulatedConnector(Fabric& fabric, std::size_t number) : fabric_(fabric), number_(number) {}

    [[nodiscard]] std::string name() const override { return "connection"; }
    [[nodiscard]] std::size_t mtu() const override { return 17 * kKiB; }
    rdma::Arming arm(net::PollSet& /*events*/) override { return rdma::Arming::impossible; }
    [[nodiscard]] std::size_t connections() const override { return open_; }

    std::unique_ptr<rdma::Connection> open() override {
        if (fabric_.why_no_connection != nullptr)
            fail(fabric_.why_no_connection);
        return std::make_unique<End>(*this);
    }

    bool poll(rdma::Arrivals& arrivals) override {
        auto& queue = fabric_.attachments_[number_].segments;
        int count = 0;
        for (; count < 16 && !queue.empty(); ++count, queue.pop_front())
            arrivals.segment_arrived(queue.front().prefix.value(), queue.front().bytes, nullptr);
        return count != 0;
    }

  private:
    struct End final : rdma::Connection {
        explicit End(SimulatedConnector& own) : from(own) { ++from.open_; }
        ~End() override { --from.open_; }

        [[nodiscard]] Buffer address() const override { return address_of(from.number_); }
        void connect(ConstBytes address) override {
            to = Reader(address).get<std::uint32_t>();
            expect(to < from.fabric_.attachments_.size(), "there is no such port");
        }
        bool send(std::uint64_t prefix, ConstBytes bytes,
                  const rdma::RecordBuffer& /*record*/) override {
            const bool has_room = from.fabric_.has_room(from.number_);
            if (has_room)
                from.fabric_.send(from.number_, {to.value(), copy_of(bytes), prefix});
            return has_room;
        }
        [[nodiscard]] bool has_failed() const override { return false; }

        SimulatedConnector& from;
        std::optional<std::size_t> to;
    };

    Fabric& fabric_;
    std::size_t number_;
    std::size_t open_ = 0;
};

std::unique_ptr<Transport> Fabric::make_transport(rdma::RdmaOptions options) {
    const std::size_t number = attachments_.size();
    attachments_.emplace_back();
    std::vector<rdma::Rail> rails;
    rails.push_back({{"simulated:1"},
                     std::make_unique<SimulatedConnector>(*this, number),
                     std::make_unique<SimulatedPort>(*this, number)});
    options.clock = [this] { return Deadline(std::chrono::hours(1) + now_); };
    return std::make_unique<rdma::RdmaTransport>(
        std::move(rails), std::make_unique<SimulatedProbes>(*this), std::move(options));
}

bool Fabric::has_room(std::size_t port) const {
    return attachments_[port].sends_until - now_ < time_on_wire(256 * kKiB);
}

void Fabric::send(std::size_t from, Packet packet) {
    Duration& sends_until = attachments_[from].sends_until;
    sends_until = std::max(sends_until, now_) + time_on_wire(packet.bytes.size());
    Duration due = sends_until + latency;
    ++(packet.prefix ? segments : datagrams);
    if (packet.prefix ? tap_segment && !tap_segment(packet.to, *packet.prefix)
                      : (tap && !tap(packet.to, packet.bytes)) || happens(loss))
        return;
    if (!packet.prefix && happens(duplicates))
        under_way_.emplace(due + Duration(random() % 100000), packet);
    if (!packet.prefix && happens(reordering))
        due += Duration(random() % 20000);
    under_way_.emplace(due, std::move(packet));
}

void Fabric::pass(Duration time) {
    const Duration end = now_ + time;
    while (!under_way_.empty() && under_way_.begin()->first <= end) {
        auto next = under_way_.extract(under_way_.begin());
        now_ = next.key();
        Packet& packet = next.mapped();
        Duration& receives_until = attachments_[packet.to].receives_until;
        const Duration through = std::max(receives_until, now_) + time_on_wire(packet.bytes.size());
        if (std::exchange(packet.has_passed_switch, true)) {
            arrive(std::move(packet));
        } else if (!packet.prefix && through - now_ > time_on_wire(switch_queue)) {
            ++overflows;
        } else {
            receives_until = through;
            next.key() = through + latency;
            under_way_.insert(std::move(next));
        }
    }
    now_ = end;
}

void Fabric::arrive(Packet packet) {
    Attachment& to = attachments_.at(packet.to);
    if (!to.is_alive)
        return;
    if (to.datagrams.empty() && to.segments.empty())
        woken_.push_back(packet.to);
    if (packet.prefix)
        to.segments.push_back(std::move(packet));
    else if (to.datagrams.size() < receive_queue)
        to.datagrams.push_back(std::move(packet));
    else
        ++overflows;
}

void Fabric::inject_datagram(std::size_t port, Buffer datagram) {
    arrive({port, std::move(datagram)});
}

void Fabric::inject_segment(std::size_t port, std::uint64_t prefix, Buffer bytes) {
    arrive({port, std::move(bytes), prefix});
}

BareEnd::BareEnd(std::unique_ptr<Transport> made, const Placement& placement)
    : identity(credentials_of(1), placement, kChaCha, made->address()), transport(std::move(made)) {
    transport->start(identity);
}

// A link takes only a record's size from it, and the bytes from its own room.
bool BareEnd::try_send(Link& link, std::size_t size) {
    static std::map<std::size_t, std::pair<Buffer, std::optional<SealedRecord>>> sealed;
    auto& [bytes, record] = sealed[size];
    if (!record) {
        const auto provider = make_sodium_provider();
        bytes.resize(size);
        record = Sealer(*provider, secret_of(1), {}, {SIZE_MAX, SIZE_MAX})
                     .seal(RecordKind::bulk, {}, Buffer(size - record_size(0, 0)))
                     .write_to(bytes);
    }
    const bool has_room = !link.reserve(size).empty();
    if (has_room)
        link.commit(*record);
    return has_room;
}

} // namespace mpisecure
