#pragma once

#include "link/rdma/rdma_link.h"

namespace mpisecure::rdma {

// Answers other processes' probes, and probes the peers that acknowledge nothing.
class LinkWatch : NonCopyable {
  public:
    LinkWatch(std::unique_ptr<ProbePort> port, std::chrono::seconds timeout)
        : port_(std::move(port)),
          round_(std::chrono::milliseconds(timeout) / liveness::kAckRounds) {}

    [[nodiscard]] ProbePort& port() const { return *port_; }
    [[nodiscard]] Deadline next_look() const { return next_look_; }

    // From next_look() on. True if that began a round of AckWatch.
    bool look(Deadline now, const List<Sending>& links);

  private:
    // Whether to probe again.
    static bool judge(Sending& sending, bool is_new_round);

    std::unique_ptr<ProbePort> port_;
    std::chrono::milliseconds round_;
    Deadline next_look_;
    Deadline next_round_;
};

} // namespace mpisecure::rdma
