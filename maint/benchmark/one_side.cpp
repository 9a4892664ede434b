// What helper threads gain, on a machine with too few cores to show it end to end. Two real
// engines, joined by shared memory, take turns; each is timed while the other rests.
// It prints lines of JSON, and takes its cipher from the usual settings.
#include "crypto/providers.h"
#include "link/shm/shm_transport.h"
#include "protocol/engine.h"

#include <iostream>

namespace mpisecure {
namespace {

constexpr std::size_t kMessageSize = 64 * kMiB;
constexpr int kMessages = 5;

class Side final : Upcalls {
  public:
    Side(std::uint32_t rank, const Settings& settings)
        : provider_(choose_provider(settings.provider, settings.cipher)),
          identity_({Secret(), nullptr}, {"bench", rank, 2}, settings.cipher,
                    transport_->address()),
          engine(settings, *provider_, identity_, *transport_, 1, *this) {}

    // Until it can do no more.
    void take_turn() {
        const auto start = std::chrono::steady_clock::now();
        while (engine.progress()) {
        }
        busy += std::chrono::steady_clock::now() - start;
    }

  private:
    std::vector<Byte> fetch_card(std::uint32_t /*rank*/) override {
        const ConstBytes card = other->engine.card().encoded();
        return {card.begin(), card.end()};
    }
    std::unique_ptr<Provider> make_provider() override {
        return choose_provider(provider_->for_long_texts().name(), provider_->cipher());
    }

    void connected(ProcessId /*peer*/, const std::string& /*link*/, Protection /*how*/) override {}
    bool is_connected_to(Peer& /*peer*/) override { return true; }
    std::size_t pack(void* /*layout*/, std::size_t /*at*/, Bytes /*to*/) override { return 0; }
    std::size_t unpack(void* /*layout*/, std::size_t /*at*/, ConstBytes /*from*/) override {
        return 0;
    }
    void release(void* /*layout*/) override {}
    std::span<const mpisecure_run> next_runs(void* /*layout*/) override { return {}; }
    void release_runs(void* /*layout*/) override {}
    std::size_t element_size(const mpisecure_effect& /*effect*/) override { return 0; }
    void combine(const mpisecure_effect& /*effect*/, const Byte* /*in*/, Bytes /*to*/) override {}
    void size_claim_arrived(const frame::SizeClaim& /*claim*/) override {}

    std::unique_ptr<Provider> provider_;
    std::unique_ptr<Transport> transport_ = make_shm_transport(false);
    Identity identity_;

  public:
    Engine engine;
    Side* other = nullptr;
    Seconds busy{};
};

// In 10^9 bytes a second, for the median message. Only the side that is timed has helpers.
double measure(bool sending, std::size_t helpers) {
    Settings alone = read_settings(setting_from_environment);
    alone.helper_threads = 0;
    Settings helped = alone;
    helped.helper_threads = helpers;
    Side sender(0, sending ? helped : alone);
    Side receiver(1, sending ? alone : helped);
    sender.other = &receiver;
    receiver.other = &sender;

    std::vector<Byte> outgoing(kMessageSize);
    std::vector<Byte> incoming(kMessageSize);
    std::vector<Seconds> times;
    for (int number = 1; number <= kMessages; ++number) {
        std::ranges::fill(outgoing, static_cast<Byte>(number));
        bool received = false;
        receiver.engine.start_receive(
            {0, 0, 0}, {incoming.data(), kMessageSize, nullptr},
            {[](void* flag, const Status* /*status*/) { *static_cast<bool*>(flag) = true; },
             &received});
        sender.engine.send_to(1, {}, Data{outgoing.data(), kMessageSize, nullptr},
                              SendMode::standard, {});
        sender.busy = receiver.busy = {};
        while (!received) {
            receiver.take_turn();
            sender.take_turn();
        }
        if (incoming != outgoing)
            fail("the data that arrived is not the data that was sent");
        times.push_back(sending ? sender.busy : receiver.busy);
    }
    std::ranges::sort(times);
    return kMessageSize / times[kMessages / 2].count() / 1e9;
}

} // namespace
} // namespace mpisecure

int main() try {
    for (const bool sending : {true, false})
        for (const std::size_t helpers : {0U, 1U})
            std::cout << R"({"test": ")" << (sending ? "sealing" : "opening") << R"(", "threads": )"
                      << helpers + 1 << R"(, "gb_per_s": )" << mpisecure::measure(sending, helpers)
                      << "}\n";
} catch (const std::exception& error) {
    std::cerr << "one-side: " << error.what() << '\n';
    return 1;
}
