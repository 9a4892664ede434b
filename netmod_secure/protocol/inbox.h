#pragma once

#include "protocol/farewells.h"
#include "protocol/openings.h"
#include "protocol/shutdown.h"

namespace mpisecure {

// Takes bytes from the network. Nothing in them has any effect until their record
// has been authenticated, in its turn; then each frame goes to its owner.
class Inbox : Pinned {
  public:
    Inbox(PeerTable& peers, Sender& sender, Receiver& receiver, Shutdown& shutdown,
          Farewells& farewells, Openings& openings, Foresight& foresight, std::uint32_t rank)
        : peers_(peers), sender_(sender), receiver_(receiver), shutdown_(shutdown),
          farewells_(farewells), openings_(openings), foresight_(foresight), rank_(rank) {}

    void take(ConstBytes bytes, Protection protection);
    // Lets what helpers have opened take effect.
    void settle();

    // Records that needed the window, from ranks of our own world.
    [[nodiscard]] std::uint64_t opened() const { return opened_; }

  private:
    Peer& admit(ConstBytes bytes, Protection protection, bool arriving);
    [[noreturn]] void refuse(const Record* record, const Malformed& reason) const;
    void act(Peer& peer, const Record& record, ConstBytes plaintext);
    void dispatch(Peer& peer, frame::Type type, Reader& in);

    PeerTable& peers_;
    Sender& sender_;
    Receiver& receiver_;
    Shutdown& shutdown_;
    Farewells& farewells_;
    Openings& openings_;
    Foresight& foresight_;
    std::uint32_t rank_;
    BlockPool pool_{64};
    Block scratch_ = pool_.take(kMaxPlaintextSize);
    std::uint64_t opened_ = 0;
};

} // namespace mpisecure
