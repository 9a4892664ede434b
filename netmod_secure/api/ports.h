#pragma once

#include "api/card_server.h"
#include "base/io.h"
#include "link/transport_set.h"
#include "protocol/engine.h"

namespace mpisecure {

// A port's name has no room for a card. It holds the process's id, and says where to get
// the card: from the process manager's name service, or else from the process's card server.
// Neither is trusted.
class Ports : NonCopyable {
  public:
    // world 8, rank 4, and for a process with a card server, as much of its address as fits
    static constexpr std::size_t kMaxAddressSize = 110;

    Ports(const Settings& settings, Engine& engine, Identity& identity, TransportSet& transports,
          std::string name_for_children)
        : settings_(settings), engine_(engine), identity_(identity), transports_(transports),
          name_for_children_(std::move(name_for_children)) {}

    // Both give the address's size. The port for a spawn listens on no network address, since the
    // children may well share memory with us. If they do not, they ask us to listen.
    std::size_t open(Bytes address);
    std::size_t open_for_spawn(Bytes address);
    // While waiting for a process to connect.
    void listen_if_asked();
    // So that a late attempt to connect is refused, and not left waiting.
    void close();

    // Throws Malformed if there is no such process, or we cannot talk to it.
    Peer& find(ConstBytes address);

  private:
    bool publish_card();
    void start_card_server();
    std::size_t write_address(Bytes address, bool with_card_server) const;
    Card look_up(ProcessId id, Reader server);
    Card ask_card_server(ProcessId id, Reader server);
    Card verify(ProcessId id, ConstBytes cross_job_card);

    const Settings& settings_;
    Engine& engine_;
    Identity& identity_;
    TransportSet& transports_;
    std::string name_for_children_; // see CipherChoice
    std::vector<std::string> published_;
    std::optional<CardServer> card_server_;
    Deadline next_look_for_request_ = Deadline::max();
};

} // namespace mpisecure
