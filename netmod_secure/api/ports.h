#pragma once

#include "protocol/engine.h"

namespace mpisecure {

// A port's name has no room for a card. It holds the process's id, and the card goes
// to the process manager's name service, which is trusted no more than its store.
class Ports : Pinned {
  public:
    static constexpr std::size_t kAddressSize = 12;

    explicit Ports(Engine& engine) : engine_(engine) {}

    void open(Bytes address);
    // So that a late attempt to connect is refused, and not left waiting.
    void close();

    // Throws Malformed if there is no such process.
    Peer& find(ConstBytes address);

  private:
    Engine& engine_;
    std::vector<std::string> published_;
};

} // namespace mpisecure
