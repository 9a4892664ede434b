#include "simulated_fabric.h"

#include <utility>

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

    bool carry(void* endpoint, Buffer bytes, Protection protection, Ticket& ticket) {
        network->bytes_under_way += bytes.size();
        auto& to = *static_cast<State*>(endpoint);
        if (std::next(to.arriving.emplace(to.later(), std::pair(std::move(bytes), protection))) !=
            to.arriving.end())
            ++network->overtaken;
        if (network->longest_delay == 0 || network->random() % 3 != 0)
            return true;
        leaving.emplace(later(), &ticket);
        return false;
    }

    Listener* listener = nullptr;
    Scope scope = Scope::all;
    Buffer* on_offer = nullptr;
    std::array<Byte, 1> address{};
    std::vector<void*> owners;
    std::uint64_t polls = 0;
    std::multimap<std::uint64_t, std::pair<Buffer, Protection>> arriving;
    std::multimap<std::uint64_t, Ticket*> leaving;
};

Fabric::Fabric(Listener& listener, const FabricOptions& options)
    : state_(std::make_unique<State>()) {
    state_->listener = &listener;
    state_->scope = options.scope;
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
    Link link{network->fabrics.at(address[0]), "simulated", false, 32 * kKiB};
    if (state_->scope == Scope::network &&
        address[0] / network->ranks_per_node == state_->address[0] / network->ranks_per_node)
        link.within_node = NodeEndpoint(std::exchange(link.endpoint, nullptr));
    return link;
}

void Fabric::disconnect(const Link& /*link*/) {
    --network->connections;
}

bool Fabric::send(const Link& link, SealedRecord& record, Ticket& ticket) {
    if (record.written_at() != ticket.buffer.data())
        record.write_to(ticket.buffer);
    Buffer bytes = copy_of(ticket.buffer);
    if (network->registers && !link.within_node)
        network->registers({ticket.buffer.data(), (bytes.size() + 4095) / 4096 * 4096});
    if (network->tap)
        network->tap(bytes);
    if (network->drops && network->drops(bytes))
        return true;
    return state_->carry(link.within_node ? link.within_node->endpoint_ : link.endpoint,
                         std::move(bytes), Protection::sealed, ticket);
}

bool Fabric::send(NodeEndpoint to, ClearRecord& record, Ticket& ticket) {
    record.write_to(ticket.buffer);
    return state_->carry(to.endpoint_, network->within_nodes.emplace_back(copy_of(ticket.buffer)),
                         Protection::clear, ticket);
}

// As UCX, it does so only at times.
void* Fabric::borrow() {
    if (network->random() % 2 == 0)
        return nullptr;
    ++network->loans;
    void* bytes = state_->on_offer->data();
    network->lent[bytes] = std::move(*state_->on_offer);
    return bytes;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Fabric::give_back(void* borrowed) {
    EXPECT_EQ(network->lent.erase(borrowed), 1U);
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
        auto [bytes, protection] =
            std::move(state.arriving.extract(state.arriving.begin()).mapped());
        network->bytes_under_way -= bytes.size();
        state.on_offer = &bytes;
        state.listener->record_arrived(bytes, protection);
    }
    return !state.leaving.empty() || !state.arriving.empty();
}

} // namespace mpisecure
