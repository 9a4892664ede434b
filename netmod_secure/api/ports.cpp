#include "api/ports.h"

#include "api/host.h"
#include "keys/card_store.h"

#include <arpa/inet.h>

namespace mpisecure {
namespace {

std::string name_of(ProcessId id) {
    return concat(id.world, "-", id.rank);
}

} // namespace

std::size_t Ports::open(Bytes address) {
    const Card& card = engine_.card();
    auto publish = [this](const std::string& key, const std::string& value) {
        if (!mpisecure_host_publish(key.c_str(), value.c_str()))
            return false;
        published_.push_back(key);
        return true;
    };
    // Without a name service the port still serves this world, and others are told why not.
    if (published_.empty())
        (void)store_card(publish, name_of(card.id()), identity_.export_card(card));

    transports_.listen(identity_.user_key() != nullptr);

    Writer out(address);
    out.put(card.id().world);
    out.put(card.id().rank);
    if (identity_.user_key() == nullptr)
        return out.size();
    if (!card_server_)
        card_server_.emplace(identity_.export_card(card));
    out.put(card_server_->tcp_port());
    for (const in_addr& host : own_addresses(transports_.devices()))
        if (out.spare().size() >= sizeof host)
            out.put(bytes_at(&host, sizeof host));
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
    return verify(id, cross_job_card);
}

Card Ports::ask_card_server(ProcessId id, Reader server) {
    expect(server.remaining() != 0, "its process has ended, or is of another job and has no usable "
                                    "key file (see mpisecure info)");
    if (identity_.user_key() == nullptr)
        throw Malformed("it is of another job, and we " + identity_.why_no_user_key());
    const auto tcp_port = server.get<std::uint16_t>();
    std::string attempts = "no address gave its card";
    while (server.remaining() != 0) {
        in_addr host{};
        copy_bytes(server.take(sizeof host), reinterpret_cast<Byte*>(&host));
        try {
            return verify(id, fetch_cross_job_card(host, tcp_port));
        } catch (const Error& error) {
            attempts += concat("; ", inet_ntoa(host), ":", tcp_port, ": ", error.what());
        }
    }
    throw Malformed(attempts);
}

Card Ports::verify(ProcessId id, ConstBytes cross_job_card) {
    Card card = identity_.verify_cross_job_card(cross_job_card);
    expect(card.id() == id, "it is another process's card");
    return card;
}

} // namespace mpisecure
