#pragma once

#include "api/card_server.h"
#include "link/transport_set.h"
#include "protocol/engine.h"

namespace mpisecure {

// A port's name has no room for a card. It holds the process's id, and says where to get
// the card: from the process manager's name service, or else from the process's card server.
// Neither is trusted.
class Ports : NonCopyable {
  public:
    static constexpr std::size_t kMostHosts = 8;
    // world 8, rank 4, and for a process with a key file: TCP port 2, IPv4 addresses
    static constexpr std::size_t kMaxAddressSize = 14 + kMostHosts * sizeof(in_addr);

    Ports(Engine& engine, Identity& identity, TransportSet& transports)
        : engine_(engine), identity_(identity), transports_(transports) {}

    // Gives the address's size.
    std::size_t open(Bytes address);
    // So that a late attempt to connect is refused, and not left waiting.
    void close();

    // Throws Malformed if there is no such process, or we cannot talk to it.
    Peer& find(ConstBytes address);

  private:
    Card look_up(ProcessId id, Reader server);
    Card ask_card_server(ProcessId id, Reader server);
    Card verify(ProcessId id, ConstBytes cross_job_card);

    Engine& engine_;
    Identity& identity_;
    TransportSet& transports_;
    std::vector<std::string> published_;
    std::optional<CardServer> card_server_;
};

} // namespace mpisecure
