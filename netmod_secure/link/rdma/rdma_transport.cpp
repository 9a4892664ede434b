#include "link/rdma/rdma_transport.h"

namespace mpisecure::rdma {
namespace {

constexpr unsigned kPollsPerLookAtClock = 8;
// After this many links have found no room, the rest wait for the next poll.
constexpr int kMostRefusals = 16;
constexpr std::uint64_t kFlood = 65536;

} // namespace

RdmaTransport::RdmaTransport(std::vector<Rail> rails, std::unique_ptr<ProbePort> probe_port,
                             RdmaOptions options)
    : options_(std::move(options)), rails_(std::move(rails)),
      link_watch_(std::move(probe_port), options_.timeout) {
    address_.probe_port = link_watch_.port().address();
    for (const Rail& rail : rails_) {
        address_.ports.push_back(rail.about);
        address_.endpoints.push_back(
            {static_cast<std::uint16_t>(rail.port->mtu()), rail.port->address()});
    }
}

std::vector<std::string> RdmaTransport::devices() const {
    std::vector<std::string> names;
    for (const Rail& rail : rails_) {
        for (const Source* source : std::to_array<Source*>({rail.connector.get(), rail.port.get()}))
            if (source != nullptr)
                names.push_back(source->name().substr(0, source->name().find(' ')));
    }
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
}

void RdmaTransport::start(Identity& identity) {
    if (identity.card().world_size() > Datagram::kRank)
        fail("a job on InfiniBand can have at most ", Datagram::kRank, " ranks");
    identity_ = &identity;
    hub_.own = &identity.card();
    // Neighbouring seeds would begin with like numbers.
    std::seed_seq seed{identity.card().id().rank};
    hub_.random.emplace(seed);
    checker_.emplace(identity);
    ranks_.resize(identity.card().world_size());
}

std::optional<Route> RdmaTransport::route_to(const RdmaAddress& peer) const {
    for (const Route& route : routes_between(address_.ports, options_.rank_on_host, peer.ports))
        if (rails_[route.own].port->reaches(peer.endpoints[route.theirs].address))
            return route;
    return std::nullopt;
}

[[gnu::noinline]] RdmaLink& RdmaTransport::link_to(ProcessId peer, bool of_other_job) {
    auto& link = peer.world == hub_.own->id().world ? ranks_.at(peer.rank) : foreign_[peer];
    if (!link)
        link = std::make_unique<RdmaLink>(hub_, peer, of_other_job);
    return *link;
}

void RdmaTransport::set_path(RdmaLink& link, const PublicKey& key, std::size_t rail,
                             ConstBytes address) {
    link.set_path(rails_[rail].port->path_to(address),
                  identity_->datagram_key(key, link.is_of_other_job()), rail);
}

Link& RdmaTransport::connect(const Card& peer, ConstBytes encoded) {
    const RdmaAddress address = RdmaAddress::decode(encoded);
    const Route route = route_to(address).value();
    const RdmaAddress::Endpoint& endpoint = address.endpoints[route.theirs];
    RdmaLink& link = link_to(peer.id(), peer.of_another_job());
    set_path(link, peer.public_key(), route.own, endpoint.address);
    link.open(route.theirs, endpoint.mtu, link_watch_.port().target_at(address.probe_port),
              options_.connects_at_once);
    return link;
}

void RdmaTransport::datagram_arrived(ConstBytes bytes) {
    Datagram datagram;
    if (!checker_->read(bytes, datagram)) [[unlikely]]
        return garbage_arrived();
    const std::uint32_t rank = datagram.sender & Datagram::kRank;
    if (datagram.has(Datagram::kOtherWorld)) [[unlikely]]
        link_to({datagram.world, rank}, datagram.has(Datagram::kOtherJob)).on_datagram(datagram);
    else if (rank >= ranks_.size()) [[unlikely]]
        garbage_arrived();
    else
        (ranks_[rank] ? *ranks_[rank] : link_to({hub_.own->id().world, rank}, false))
            .on_datagram(datagram);
}

void RdmaTransport::segment_arrived(std::uint64_t prefix, ConstBytes bytes, Lender* lender) {
    hub_.has_segments_waiting = true;
    const auto id = static_cast<std::uint32_t>(prefix >> PairConnection::kIdAt);
    if (RdmaLink* link = connections_.link_of(id & PairConnection::kIdMask))
        link->on_segment(prefix, bytes, lender);
    else
        garbage_arrived();
}

bool RdmaTransport::poll(LinkListener& listener) {
    // Acks come only among records.
    if (listener.is_full()) [[unlikely]]
        return !hub_.ready.empty() && serve_ready_links();
    hub_.listener = &listener;
    bool happened = false;
    hub_.has_segments_waiting = false;
    for (const Rail& rail : rails_) {
        const std::uint64_t dropped = hub_.counters.rejected + hub_.counters.duplicates;
        if (rail.connector && rail.connector->poll(*this)) {
            happened = true;
            useless_segments_ += hub_.counters.rejected + hub_.counters.duplicates - dropped;
        }
        happened = rail.port->poll(*this) || happened;
    }
    if (--polls_before_timers_ == 0)
        run_timers();
    // Before any ack leaves, since that of a control record says that it has taken effect.
    if (!hub_.events.empty() || !hub_.reports.empty()) [[unlikely]]
        handle_events();
    return (!hub_.ready.empty() && serve_ready_links()) || happened;
}

void RdmaTransport::run_timers() {
    polls_before_timers_ = kPollsPerLookAtClock;
    const Deadline now = options_.clock();
    // UCT takes memory to answer each packet that asks for credit, and cannot say whose it was.
    if (useless_segments_ >= kFlood) {
        useless_segments_ = 0;
        connections_.close_all("a connection is flooded with packets that are of no use");
    }
    if (now >= acks_due_) {
        acks_due_ = now + liveness::kAckDelay;
        stop_delaying_acks();
    }
    while (!hub_.timers.empty() && hub_.timers.top().first <= now) {
        RdmaLink* link = hub_.timers.top().second;
        hub_.timers.pop();
        if (const std::optional<Deadline> next = link->on_timer(now))
            hub_.timers.emplace(*next, link);
    }
    if (now < link_watch_.next_look() || !link_watch_.look(now, hub_.sending))
        return;
    // No launcher reports the end of another job's process.
    for (const auto& [id, link] : foreign_)
        if (link->probe_target() && link->is_idle())
            ConnectionTable::send_keepalive(*link);
}

void RdmaTransport::stop_delaying_acks() {
    for (RdmaLink* link : hub_.owing)
        link->on_ack_delay();
    hub_.owing.clear();
}

void RdmaTransport::handle_events() {
    // Handling one may add others.
    for (std::size_t index = 0; index < hub_.events.size(); ++index) {
        const Event event = std::move(hub_.events[index]);
        RdmaLink& link = *event.link;
        try {
            if (event.kind == Event::Kind::hello && !link.has_path()) {
                Reader hello(event.bytes);
                const std::size_t rail = hello.get<std::uint8_t>();
                expect(rail < rails_.size(), "it names no rail");
                PublicKey key{};
                copy_bytes(hello.take(key.size()), key.data());
                set_path(link, key, rail, hello.take(hello.remaining()));
            } else if (event.kind == Event::Kind::control) {
                connections_.on_control(link, event.bytes);
            } else if (event.kind == Event::Kind::connection_lost) {
                connections_.on_loss(link);
            } else if (event.kind != Event::Kind::hello) {
                connections_.note_traffic(link, event.kind == Event::Kind::sends_much);
            }
        } catch (const Malformed&) {
            garbage_arrived();
        }
    }
    hub_.events.clear();
    for (; !hub_.reports.empty(); hub_.reports.pop_front())
        hub_.reports.front()(*hub_.listener);
}

bool RdmaTransport::serve_ready_links() {
    bool has_served = false;
    int refusals = 0;
    for (std::size_t turns = hub_.ready.size(); turns != 0 && refusals < kMostRefusals; --turns) {
        RdmaLink* link = hub_.ready.front();
        hub_.ready.pop_front();
        if (link->serve()) {
            has_served = true;
        } else {
            hub_.ready.push_back(link);
            ++refusals;
        }
    }
    return has_served;
}

bool RdmaTransport::watch(net::PollSet& events) {
    stop_delaying_acks();
    if (hub_.events.empty())
        serve_ready_links();
    Arming arming = Arming::quiet;
    for (const Rail& rail : rails_) {
        arming = std::max(arming, rail.port->arm(events));
        arming = std::max(arming, rail.connector ? rail.connector->arm(events) : Arming::quiet);
    }
    // What came just before a rail was armed signals nothing, so that takes one more poll.
    const bool was_armed = std::exchange(is_armed_, arming == Arming::quiet);
    if (arming == Arming::signalled || (is_armed_ && !was_armed) || !hub_.events.empty())
        events.wake_by({});
    events.wake_by(link_watch_.next_look());
    if (!hub_.timers.empty())
        events.wake_by(hub_.timers.top().first);
    polls_before_timers_ = 1;
    return arming != Arming::impossible && hub_.ready.empty();
}

} // namespace mpisecure::rdma
