#include "simulated_link.h"

#include <list>
#include <map>

namespace mpisecure {
namespace {

Network* current_network = nullptr;

using SharedBuffer = std::shared_ptr<Buffer>;

struct SimulatedBlock final : SharedBlock {
    explicit SimulatedBlock(std::size_t size) : buffer(std::make_shared<Buffer>(size)) {}
    [[nodiscard]] Bytes bytes() const override { return *buffer; }
    SharedBuffer buffer;
};

struct SimulatedLoan final : Loan {
    explicit SimulatedLoan(SharedBuffer lent) : buffer(std::move(lent)) {
        ++current_network->loans;
    }
    ~SimulatedLoan() override { ++current_network->loans_ended; }
    SharedBuffer buffer;
};

struct InFlight final : Lender {
    InFlight(Buffer record, SharedBuffer block, Protection how)
        : bytes(std::make_shared<Buffer>(std::move(record))), attachment(std::move(block)),
          protection(how) {}
    virtual ~InFlight() = default;
    std::unique_ptr<Loan> lend() override {
        return std::make_unique<SimulatedLoan>(attachment ? attachment : bytes);
    }

    SharedBuffer bytes;
    SharedBuffer attachment;
    Protection protection;
};

} // namespace

class SimulatedTransport final : public Transport {
  public:
    explicit SimulatedTransport(Scope scope)
        : scope_(scope), number_(static_cast<Byte>(network_.transports.size())) {
        network_.transports.push_back(this);
    }
    ~SimulatedTransport() override { *alive_ = false; }

    [[nodiscard]] std::vector<Byte> address() const override { return {number_}; }
    [[nodiscard]] std::vector<std::string> devices() const override { return {"simulated"}; }
    [[nodiscard]] bool reaches(ConstBytes /*address*/) const override { return true; }

    Link& connect(const Card& peer, ConstBytes address) override {
        ++network_.connections;
        auto node_of = [this](std::size_t rank) {
            return network_.nodes.empty() ? rank / network_.ranks_per_node
                                          : network_.nodes.at(rank);
        };
        const bool local = node_of(address[0]) == node_of(number_);
        return links_.emplace_back(*this, *network_.transports.at(address[0]), peer.id(), local);
    }

    bool poll(LinkListener& listener) override {
        ++polls_;
        while (!arriving_.empty() && arriving_.begin()->first <= polls_) {
            InFlight record = arriving_.extract(arriving_.begin()).mapped();
            network_.bytes_under_way -= record.bytes->size();
            // As the RDMA link, it lends only at times.
            const bool lends = record.attachment || network_.random() % 2 == 0;
            listener.record_arrived(
                {.bytes = *record.bytes,
                 .attachment = record.attachment ? *record.attachment : ConstBytes(),
                 .protection = record.protection,
                 .lender = lends ? &record : nullptr});
        }
        for (SimulatedLink& link : links_)
            if ((network_.cut || (!*link.peer_alive && arriving_.empty())) &&
                !std::exchange(link.ended, true))
                listener.link_failed(link.peer, "it was cut");
        return std::exchange(refused_, false) || !arriving_.empty();
    }

    std::unique_ptr<SharedBlock> make_shared_block(std::size_t size) override {
        return std::make_unique<SimulatedBlock>(size);
    }

  private:
    struct SimulatedLink final : LocalLink {
        SimulatedLink(SimulatedTransport& own, SimulatedTransport& other, ProcessId id,
                      bool same_node)
            : LocalLink({32 * kKiB}), from(own), to(other), peer_alive(other.alive_), peer(id),
              local(same_node) {}
        virtual ~SimulatedLink() = default;

        Bytes reserve(std::size_t size) override {
            Network& network = from.network_;
            if (network.full_one_in != 0 && network.random() % network.full_one_in == 0) {
                ++network.refusals;
                from.refused_ = true;
                return {};
            }
            return from.rooms_.emplace_back(size);
        }

        void commit(SealedRecord record) override {
            Network& network = from.network_;
            Buffer bytes = take_room(record.bytes());
            if (network.tap)
                network.tap(bytes);
            const auto* block = static_cast<const SimulatedBlock*>(record.attachment());
            EXPECT_TRUE(local || block == nullptr);
            if (block != nullptr && network.tap_attachment)
                network.tap_attachment(block->bytes());
            if (!network.drops || !network.drops(bytes))
                carry({std::move(bytes), block != nullptr ? block->buffer : nullptr,
                       Protection::sealed});
        }

        void commit(ClearRecord record) override {
            carry({from.network_.within_nodes.emplace_back(take_room(record.bytes())), nullptr,
                   Protection::clear});
        }

        bool drain() override { return true; }
        void close() override {
            ended = true;
            --from.network_.connections;
        }
        [[nodiscard]] std::string name() const override { return "simulated"; }
        [[nodiscard]] bool shares_blocks() const override { return local; }
        LocalLink* unsealed() override {
            return local && from.scope_ == Scope::network ? this : nullptr;
        }

        Buffer take_room(ConstBytes record) {
            Buffer bytes = std::move(from.rooms_.front());
            from.rooms_.pop_front();
            EXPECT_TRUE(record.data() == bytes.data() && record.size() == bytes.size());
            return bytes;
        }

        void carry(const InFlight& record) {
            Network& network = from.network_;
            if (!*peer_alive)
                return;
            network.bytes_under_way += record.bytes->size();
            network.bytes_between_nodes += local ? 0 : record.bytes->size();
            const std::uint64_t due = to.polls_ + network.random() % (network.longest_delay + 1);
            last_due = std::max(last_due, due);
            if (std::next(to.arriving_.emplace(last_due, record)) != to.arriving_.end())
                ++network.overtaken;
        }

        SimulatedTransport& from;
        SimulatedTransport& to;
        std::shared_ptr<bool> peer_alive;
        ProcessId peer;
        std::uint64_t last_due = 0;
        bool local;
        bool ended = false;
    };

    Network& network_ = *current_network;
    Scope scope_;
    Byte number_;
    std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
    std::list<SimulatedLink> links_;
    std::list<Buffer> rooms_;
    std::uint64_t polls_ = 0;
    bool refused_ = false;
    std::multimap<std::uint64_t, InFlight> arriving_;
};

Network::Network(unsigned seed) : random(seed) {
    current_network = this;
}

Network::~Network() {
    current_network = nullptr;
}

std::unique_ptr<Transport> make_simulated_transport(Scope scope) {
    return std::make_unique<SimulatedTransport>(scope);
}

} // namespace mpisecure
