#include "api/ports.h"

#include "api/host.h"
#include "keys/card_store.h"

namespace mpisecure {
namespace {

std::string name_of(ProcessId id) {
    return concat(id.world, "-", id.rank);
}

} // namespace

void Ports::open(Bytes address) {
    const Card& card = engine_.card();
    Writer out(address);
    out.put(card.id().world);
    out.put(card.id().rank);
    auto publish = [this](const std::string& key, const std::string& value) {
        if (!mpisecure_host_publish(key.c_str(), value.c_str()))
            return false;
        published_.push_back(key);
        return true;
    };
    // Without a name service the port still serves this world, and others are told why not.
    if (published_.empty())
        (void)store_card(publish, name_of(card.id()), card.encoded());
}

void Ports::close() {
    for (const std::string& key : published_)
        mpisecure_host_unpublish(key.c_str());
    published_.clear();
}

Peer& Ports::find(ConstBytes address) {
    Reader in(address);
    const ProcessId id{in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    if (id.world == engine_.card().id().world && id.rank < engine_.card().world_size())
        return engine_.peer(id.rank);
    auto look_up = [](const std::string& key, StoredValue& value) {
        return mpisecure_host_look_up(key.c_str(), value.data(), value.size());
    };
    Peer& peer = engine_.peer(load_card(look_up, name_of(id)));
    expect(peer.card.id() == id, "the name service gave another process's card");
    expect(!peer.heard_farewell, "its process has called MPI_Finalize");
    return peer;
}

} // namespace mpisecure
