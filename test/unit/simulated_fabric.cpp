#include "simulated_fabric.h"

#include <map>

namespace mpisecure {
namespace {

Network* network = nullptr;

} // namespace

Network::Network(unsigned seed) : random(seed) {
    network = this;
}

Network::~Network() {
    network = nullptr;
}

struct Fabric::State {
    [[nodiscard]] std::uint64_t later() const {
        return polls + network->random() % (network->longest_delay + 1);
    }

    Listener* listener = nullptr;
    std::array<Byte, 1> address{};
    std::vector<void*> owners;
    std::uint64_t polls = 0;
    std::multimap<std::uint64_t, Buffer> arriving;
    std::multimap<std::uint64_t, Ticket*> leaving;
};

Fabric::Fabric(Listener& listener, std::size_t /*job_size*/, std::chrono::seconds /*timeout*/)
    : state_(std::make_unique<State>()) {
    state_->listener = &listener;
    state_->address = {static_cast<Byte>(network->fabrics.size())};
    network->fabrics.push_back(state_.get());
}

Fabric::~Fabric() = default;

ConstBytes Fabric::address() const {
    return state_->address;
}

Link Fabric::connect(ConstBytes address, void* owner) {
    state_->owners.push_back(owner);
    ++network->connections;
    return {network->fabrics.at(address[0]), "simulated", false, 32 * kKiB};
}

void Fabric::disconnect(const Link& /*link*/) {
    --network->connections;
}

bool Fabric::send(const Link& link, SealedRecord& record, Ticket& ticket) {
    record.write_to(ticket.buffer);
    Buffer bytes = copy_of(ticket.buffer);
    if (network->tap)
        network->tap(bytes);
    if (network->drops && network->drops(bytes))
        return true;
    network->bytes_under_way += bytes.size();
    auto& to = *static_cast<State*>(link.endpoint);
    if (std::next(to.arriving.emplace(to.later(), std::move(bytes))) != to.arriving.end())
        ++network->overtaken;
    if (network->longest_delay == 0 || network->random() % 3 != 0)
        return true;
    state_->leaving.emplace(state_->later(), &ticket);
    return false;
}

void Fabric::check_links() {
    for (void* owner : state_->owners)
        if (network->cut)
            state_->listener->link_failed(owner, "it was cut");
}

bool Fabric::progress() {
    State& state = *state_;
    ++state.polls;
    while (!state.leaving.empty() && state.leaving.begin()->first <= state.polls)
        state.listener->record_left(*state.leaving.extract(state.leaving.begin()).mapped(),
                                    nullptr);
    while (!state.arriving.empty() && state.arriving.begin()->first <= state.polls) {
        const auto record = state.arriving.extract(state.arriving.begin());
        network->bytes_under_way -= record.mapped().size();
        state.listener->record_arrived(record.mapped());
    }
    return !state.leaving.empty() || !state.arriving.empty();
}

} // namespace mpisecure
