#include "api/ports.h"

#include "api/host.h"
#include "keys/card_store.h"

namespace mpisecure {
namespace {

constexpr std::chrono::milliseconds kPauseBetweenLooks(20);

std::string name_of(ProcessId id) {
    return concat(id.world, "-", id.rank);
}

// In the name service. Anyone who forges it gains only a listener that admits the job alone.
std::string request_to_listen(ProcessId id) {
    return "secure-listen-" + name_of(id);
}

} // namespace

std::size_t Ports::open(Bytes address) {
    // Without a name service the port still serves this world, and others are told why not.
    publish_card();
    const bool other_jobs = identity_.user_key() != nullptr;
    transports_.listen(other_jobs);
    if (other_jobs && !card_server_)
        start_card_server();
    return write_address(address, true);
}

std::size_t Ports::open_for_spawn(Bytes address) {
    // Only one rank can publish this name, and others rely on it. So it is never unpublished.
    if (!name_for_children_.empty())
        mpisecure_host_publish(name_for_children_.c_str(), "yes");
    if (!publish_card())
        return open(address);
    next_look_for_request_ = deadline_in({});
    return write_address(address, false);
}

void Ports::listen_if_asked() {
    if (std::chrono::steady_clock::now() < next_look_for_request_)
        return;
    next_look_for_request_ = deadline_in(kPauseBetweenLooks);
    StoredValue unused{};
    if (mpisecure_host_look_up(request_to_listen(engine_.card().id()).c_str(), unused.data(),
                               unused.size())) {
        transports_.listen(false);
        next_look_for_request_ = Deadline::max();
    }
}

bool Ports::publish_card() {
    auto publish = [this](const std::string& key, const std::string& value) {
        if (!mpisecure_host_publish(key.c_str(), value.c_str()))
            return false;
        published_.push_back(key);
        return true;
    };
    const Card& card = engine_.card();
    return !published_.empty() ||
           store_card(publish, name_of(card.id()), identity_.export_card(card));
}

void Ports::start_card_server() {
    TcpOptions options = tcp_options(settings_);
    // UCX_NET_DEVICES may name RDMA devices alone.
    if (settings_.tcp_interfaces.empty() && tcp::Interfaces(options.interfaces).chosen().empty())
        options.interfaces.clear();
    const tcp::Interfaces interfaces(options.interfaces);
    if (interfaces.chosen().empty())
        fail("cannot open a port: no interface of MPIR_CVAR_CH4_SECURE_TCP_INTERFACES has an "
             "address");
    card_server_.emplace(identity_.export_card(engine_.card()), interfaces, options);
}

std::size_t Ports::write_address(Bytes address, bool with_card_server) const {
    Writer out(address);
    out.put(engine_.card().id().world);
    out.put(engine_.card().id().rank);
    if (with_card_server && card_server_)
        out.put(card_server_->address().encode(out.spare().size()));
    return out.size();
}

void Ports::close() {
    for (const std::string& key : published_)
        mpisecure_host_unpublish(key.c_str());
    published_.clear();
    card_server_.reset();
}

Peer& Ports::find(ConstBytes address) {
    Reader in(address);
    const ProcessId id{in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    if (id.world == engine_.card().id().world && id.rank < engine_.card().world_size())
        return engine_.peer(id.rank);
    Peer& peer = engine_.peer(identity_.export_card(look_up(id, in)));
    expect(!peer.connection.has_ended(), "its process has called MPI_Finalize");
    return peer;
}

Card Ports::look_up(ProcessId id, Reader server) {
    auto get = [](const std::string& key, StoredValue& value) {
        return mpisecure_host_look_up(key.c_str(), value.data(), value.size());
    };
    std::vector<Byte> cross_job_card;
    try {
        cross_job_card = load_card(get, name_of(id));
    } catch (const Malformed&) {
        return ask_card_server(id, server);
    }
    Card card = verify(id, cross_job_card);
    // This fails only if another process has asked before.
    if (transports_.kind_for(card.address()) == TransportSet::tcp)
        mpisecure_host_publish(request_to_listen(id).c_str(), "yes");
    return card;
}

Card Ports::ask_card_server(ProcessId id, Reader server) {
    expect(server.remaining() != 0, "its process has ended, or is of another job and has no usable "
                                    "key file (see mpisecure info)");
    if (identity_.user_key() == nullptr)
        throw Malformed("it is of another job, and we " + identity_.why_no_user_key());
    std::optional<Card> card;
    fetch_cross_job_card(tcp::TcpAddress::decode(server.take(server.remaining())),
                         settings_.timeout,
                         [&](ConstBytes fetched) { card = verify(id, fetched); });
    return std::move(card).value();
}

Card Ports::verify(ProcessId id, ConstBytes cross_job_card) {
    Card card = identity_.verify_cross_job_card(cross_job_card);
    expect(card.id() == id, "it is another process's card");
    return card;
}

} // namespace mpisecure
