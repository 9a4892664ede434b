#include "link/rdma/connected/uct_port.h"

#include "link/rdma/connected/uct_endpoint.h"

namespace mpisecure::rdma {
namespace {

class UctPort final : public Port {
  public:
    explicit UctPort(UctInterface& interface)
        : interface_(interface), room_(std::min(interface.mtu(), 8 * kKiB)) {}

    [[nodiscard]] std::string name() const override { return interface_.name(); }
    [[nodiscard]] std::size_t mtu() const override { return room_.size(); }
    [[nodiscard]] std::vector<Byte> address() const override { return interface_.address(); }
    [[nodiscard]] bool reaches(ConstBytes address) const override {
        return interface_.reaches(address);
    }
    std::unique_ptr<Path> path_to(ConstBytes address) override {
        return std::make_unique<UctPath>(*this, address);
    }

    bool poll(Arrivals& /*arrivals*/) override {
        std::erase_if(waiting_, [](UctPath* path) { return path->send_waiting(); });
        return false;
    }
    Arming arm(net::PollSet& /*events*/) override {
        return waiting_.empty() ? Arming::quiet : Arming::impossible;
    }

  private:
    // UCT tells that it has no room only once it is given a datagram. So one may wait here.
    class UctPath final : public Path {
      public:
        UctPath(UctPort& port, ConstBytes address)
            : port_(port), endpoint_(port.interface_, UctInterface::datagram) {
            try {
                endpoint_.connect(address);
            } catch (const Error&) {
                // failure() tells of it, as of a peer that has ended later.
            }
        }
        ~UctPath() override { std::erase(port_.waiting_, this); }

        Byte* reserve() override { return waiting_.empty() ? port_.room_.data() : nullptr; }
        void send(std::size_t size) override {
            const ConstBytes datagram = ConstBytes(port_.room_).first(size);
            if (try_send(datagram))
                return;
            waiting_.assign(datagram.begin(), datagram.end());
            port_.waiting_.push_back(this);
        }
        [[nodiscard]] const char* failure() const override { return endpoint_.failure(); }

        bool send_waiting() {
            if (try_send(waiting_))
                waiting_ = {};
            return waiting_.empty();
        }

      private:
        bool try_send(ConstBytes datagram) {
            Reader in(datagram);
            const auto first = in.get<std::uint64_t>();
            return endpoint_.send_copy(first, in.take(in.remaining()));
        }

        UctPort& port_;
        UctEndpoint endpoint_;
        std::vector<Byte> waiting_;
    };

    UctInterface& interface_;
    std::vector<Byte> room_;
    std::vector<UctPath*> waiting_;
};

} // namespace

std::unique_ptr<Port> make_uct_port(UctInterface& interface) {
    return std::make_unique<UctPort>(interface);
}

} // namespace mpisecure::rdma
