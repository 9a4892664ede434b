#pragma once

#include "link/probe.h"
#include "net/liveness.h"

namespace mpisecure {

// Tells a dead RDMA link from a peer that is only away. The link itself cannot, because it takes a
// running process to acknowledge a record. So one whose records stay unacknowledged is judged here,
// from probes:
//
//   The probe finds                 The peer     The link is dead
//   one byte                        is running   after 8 such answers
//   a connection, or port 0 refused is stopped   never
//   a refusal on the probe port     has ended    at once, unless the launcher will say so
//   nothing                         is cut off   after 8 in a row; but see Peer::has_connection
//
// An outage shorter than the timeout is survived, and a dead link is given up after about twice
// the timeout.
class AckWatch {
  public:
    struct Peer {
        bool foreign = false;
        // Then a dead link ends the connection, and the launcher reports a dead host of our own
        // world. Probes that a firewall swallows need not count.
        bool has_connection = false;
        bool answers_requests = false;
    };

    void note_acknowledgement() { rounds_ = polling_ = silent_ = 0; }
    void note_round_without_one() { rounds_ = std::min(rounds_ + 1, liveness::kAckRounds); }
    [[nodiscard]] bool overdue() const { return rounds_ == liveness::kAckRounds; }

    // For at most one answer in each round. Gives the cause if the link is dead, or else null.
    const char* judge(Liveness answer, Peer peer) {
        if (!overdue())
            return nullptr;
        polling_ += answer == Liveness::polling ? 1 : 0;
        silent_ = answer == Liveness::silent ? silent_ + 1 : 0;
        if (polling_ >= liveness::kAckRounds)
            return peer.answers_requests
                       ? "it has answered short datagrams, but no record has reached it for longer "
                         "than MPIR_CVAR_CH4_SECURE_TIMEOUT. Check that every switch on the way "
                         "has the adapters' MTU"
                       : "it is running, but nothing sent to it over RDMA has been acknowledged "
                         "for longer than MPIR_CVAR_CH4_SECURE_TIMEOUT. Check the adapters and the "
                         "fabric";
        if (silent_ >= liveness::kAckRounds && (peer.foreign || !peer.has_connection))
            return "its host has answered neither over RDMA nor over TCP for longer than "
                   "MPIR_CVAR_CH4_SECURE_TIMEOUT";
        return nullptr;
    }

  private:
    int rounds_ = 0;
    int polling_ = 0;
    int silent_ = 0; // in a row
};

} // namespace mpisecure
