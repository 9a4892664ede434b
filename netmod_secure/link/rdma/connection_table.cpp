#include "link/rdma/connection_table.h"

#include "link/rdma/rdma_address.h"

namespace mpisecure::rdma {
namespace {

constexpr unsigned kMostSetbacks = 10;

// Each setback doubles the traffic that it takes to try again.
void put_off(Demand& demand, bool for_good) {
    demand.pause = static_cast<std::uint16_t>((1U << demand.setbacks) - 1);
    demand.setbacks = static_cast<std::uint8_t>(std::min(demand.setbacks + 1U, kMostSetbacks));
    demand.is_hopeless |= for_good;
}

} // namespace

unsigned ConnectionTable::score_of(RdmaLink& link) const {
    Demand& demand = link.demand();
    const auto age = static_cast<std::uint16_t>(epoch_ - std::exchange(demand.epoch, epoch_));
    return demand.score = static_cast<std::uint16_t>(demand.score >> std::min<unsigned>(age, 16));
}

void ConnectionTable::note_traffic(RdmaLink& link, bool was_sent) {
    if (bound_ == 0 || link.has_ended())
        return;
    Demand& demand = link.demand();
    demand.score = static_cast<std::uint16_t>(std::min<unsigned>(score_of(link) + 1, UINT16_MAX));
    if (++notes_ % (8 * bound_) == 0)
        ++epoch_;
    if (!was_sent || link.connection() != nullptr || demand.is_hopeless)
        return;
    if (demand.pause != 0)
        --demand.pause;
    else if (hub_.rails[link.route().own].connector && find_room(link))
        offer(link);
}

// It takes the connection of a pair that has become much quieter. An adapter needs a moment to let
// go of that, so the room may come only for a later attempt.
bool ConnectionTable::find_room(RdmaLink& link) {
    auto in_adapters = [this] {
        std::size_t count = 0;
        for (const Rail& rail : hub_.rails)
            count += rail.connector ? rail.connector->connections() : 0;
        return count;
    };
    if (open_ == bound_ && bound_ != 0) {
        RdmaLink& quietest = (*std::ranges::min_element(slots_, {}, [this](const auto& each) {
                                 return score_of(each->link);
                             }))->link;
        if (score_of(link) > 2 * score_of(quietest) + 2)
            close(quietest, 0, "a busier peer needs its connection", false);
    }
    return open_ < bound_ && in_adapters() < bound_;
}

void ConnectionTable::open(RdmaLink& link, std::size_t rail) {
    auto end = hub_.rails[rail].connector->open();
    const auto slot =
        static_cast<std::size_t>(std::find(slots_.begin(), slots_.end(), nullptr) - slots_.begin());
    slots_.resize(std::max(slots_.size(), slot + 1));
    // So that a late segment of a closed connection fits no other.
    const std::size_t generation = 1 + opened_++ % (PairConnection::kIdMask / kLargest);
    const auto id = static_cast<std::uint32_t>(generation * kLargest + slot);
    slots_[slot] = std::make_unique<PairConnection>(PairConnection{link, std::move(end), id, rail});
    ++open_;
    link.set_connection(slots_[slot].get());
}

// True if it was established.
bool ConnectionTable::drop(RdmaLink& link) {
    const PairConnection* connection = link.connection();
    if (connection == nullptr)
        return false;
    const bool was_established = link.is_connected();
    hub_.counters.connections.lower(was_established ? 1 : 0);
    link.set_connection(nullptr);
    slots_[connection->id % kLargest].reset();
    --open_;
    return was_established;
}

// `peers_id` is for an offer that is declined. The cause is reported if it matters to the user.
void ConnectionTable::close(RdmaLink& link, std::uint32_t peers_id, const std::string& why,
                            bool for_good) {
    const PairConnection* connection = link.connection();
    std::vector<Byte> control{static_cast<Byte>(Control::close)};
    append(control, connection != nullptr ? connection->id : 0);
    append(control, link.is_connected() ? connection->peers_id : peers_id);
    append(control, static_cast<std::uint8_t>(for_good));
    if (drop(link) || (for_good && !why.empty()))
        link.report_change(why);
    link.send_control(control);
    put_off(link.demand(), for_good);
}

void ConnectionTable::on_loss(RdmaLink& link) {
    if (link.connection() != nullptr)
        close(link, 0, "its connection has stopped delivering", false);
}

void ConnectionTable::close_all(const std::string& why) {
    for (const auto& slot : slots_)
        if (slot)
            close(slot->link, 0, why, false);
}

void ConnectionTable::send_keepalive(RdmaLink& link) {
    link.send_control(std::array{static_cast<Byte>(Control::keepalive)});
}

void ConnectionTable::send_endpoint(std::vector<Byte> control,
                                    const PairConnection& connection) const {
    append(control, static_cast<std::uint32_t>(hub_.rails[connection.rail].connector->mtu()));
    append_sized(control, connection.end->address());
    if (control.size() > RdmaAddress::kLeastMtu - Datagram::kMostOverhead)
        fail("its address does not fit in a datagram");
    connection.link.send_control(control);
}

void ConnectionTable::establish(PairConnection& connection, std::uint32_t peers_id, Reader& in) {
    connection.mtu = std::min<std::size_t>(in.get<std::uint32_t>(),
                                           hub_.rails[connection.rail].connector->mtu());
    expect(connection.mtu != 0 && peers_id != 0 && peers_id <= PairConnection::kIdMask,
           "it describes no connection");
    connection.end->connect(in.take_sized());
    connection.peers_id = peers_id;
    hub_.counters.connections.raise(1);
}

void ConnectionTable::offer(RdmaLink& link) try {
    const Route route = link.route();
    open(link, route.own);
    const PairConnection& connection = *link.connection();
    std::vector<Byte> control{static_cast<Byte>(Control::offer)};
    append(control, connection.id);
    append(control, static_cast<std::uint8_t>(route.theirs));
    send_endpoint(std::move(control), connection);
} catch (const Error& error) {
    close(link, 0, concat("it cannot have a connection: ", error.what()), true);
}

void ConnectionTable::on_offer(RdmaLink& link, std::uint32_t peers_id, Reader& in) {
    const std::size_t rail = in.get<std::uint8_t>();
    expect(rail < hub_.rails.size(), "it names no rail");
    // Of two offers that cross, one counts. Always the lower rank's would crowd its port.
    const ProcessId own = hub_.own->id();
    const bool ours_counts = (own < link.peer()) == ((own.rank + link.peer().rank) % 2 == 0);
    const bool has_offered = link.connection() != nullptr && !link.is_connected();
    if (has_offered && ours_counts)
        return;
    // The end that we have offered serves as well, if it is on that rail.
    if (!has_offered || link.connection()->rail != rail) {
        drop(link);
        if (!hub_.rails[rail].connector || bound_ == 0 || link.demand().is_hopeless)
            return close(link, peers_id, "", true);
        if (!find_room(link))
            return close(link, peers_id, "", false);
        open(link, rail);
    }
    PairConnection& connection = *link.connection();
    establish(connection, peers_id, in);
    std::vector<Byte> control{static_cast<Byte>(Control::accept)};
    append(control, connection.id);
    append(control, peers_id);
    // No segment leaves before this is acknowledged, and by then the peer's end is connected.
    send_endpoint(std::move(control), connection);
    link.report_change("");
}

void ConnectionTable::on_close(RdmaLink& link, std::uint32_t peers_id, Reader& in) {
    const auto own_id = in.get<std::uint32_t>();
    const bool for_good = in.get<std::uint8_t>() != 0;
    const PairConnection* connection = link.connection();
    if (connection == nullptr ||
        (connection->id != own_id && (peers_id == 0 || connection->peers_id != peers_id)))
        return;
    if (drop(link) || for_good)
        link.report_change(for_good ? "that rank cannot have a connection"
                                    : "that rank has closed the connection");
    put_off(link.demand(), for_good);
}

void ConnectionTable::on_control(RdmaLink& link, ConstBytes control) {
    Reader in(control);
    const auto kind = static_cast<Control>(in.get<std::uint8_t>());
    if (kind == Control::keepalive || link.has_ended())
        return;
    const auto peers_id = in.get<std::uint32_t>();
    try {
        if (kind == Control::offer) {
            on_offer(link, peers_id, in);
        } else if (kind == Control::close) {
            on_close(link, peers_id, in);
        } else {
            expect(kind == Control::accept, "it is of an unknown kind");
            PairConnection* offered = link.connection();
            // We may have closed it meanwhile.
            if (offered == nullptr || offered->id != in.get<std::uint32_t>() || link.is_connected())
                return;
            establish(*offered, peers_id, in);
            link.set_connection(offered);
            link.report_change("");
        }
    } catch (const Error& error) {
        close(link, peers_id, concat("it cannot have a connection: ", error.what()), true);
    }
}

} // namespace mpisecure::rdma
