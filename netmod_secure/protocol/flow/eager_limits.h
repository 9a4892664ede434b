// The sender's half of the adaptive eager limit. Grants is the receiver's.
#pragma once

#include "protocol/counters.h"
#include "protocol/peer.h"
#include "protocol/upcalls.h"

namespace mpisecure {

// With no progress thread, or no core for it, a rendezvous stalls while its sender is outside MPI.
// Where that keeps happening, this asks the receiver for credit to send such messages at once.
class EagerLimits : NonCopyable {
  public:
    // With a fixed limit, it asks at the first need, and for no more later.
    EagerLimits(std::optional<std::size_t> fixed, Upcalls& upcalls, Counters& counters)
        : fixed_(fixed), small_(std::min(fixed.value_or(kLongestUnstreamed), kMaxEagerSize)),
          ungranted_(std::min(fixed.value_or(kMaxEagerSize), kMaxEagerSize)),
          most_(fixed.value_or(kMaxLongEagerSize)), upcalls_(upcalls), counters_(counters) {}

    // Up to this size, an eager message lies in its frame.
    [[nodiscard]] std::size_t small() const { return small_; }
    // Up to this size, a longer one needs only credit.
    [[nodiscard]] std::size_t ungranted() const { return ungranted_; }
    [[nodiscard]] bool needs_grant(std::size_t size) const {
        return size > ungranted_ && size <= most_;
    }
    [[nodiscard]] bool has_grant(const Peer& peer, std::size_t size) const {
        return needs_grant(size) && size <= peer.limit_request.credit_;
    }

    static void spend(Peer& peer, std::uint32_t size) { peer.limit_request.credit_ -= size; }

    void stop_adapting() { most_ = fixed_.value_or(0); }

    // A message goes by rendezvous because no grant covers it.
    void note_miss(Peer& peer, std::size_t size);
    // At the end of every send.
    void note_leaving() {
        if (!missing_.empty())
            left_at_ = upcalls_.now();
    }
    // When the program next waits or tests. Calls `ask(peer, frame)` where that is due.
    template <class Ask>
    void note_return(Ask ask) {
        if (missing_.empty()) [[likely]]
            return;
        const bool was_away = upcalls_.now() - left_at_ >= kAway;
        for (Peer* peer : missing_)
            if (const auto wish = judge(peer->limit_request, was_away))
                ask(*peer, *wish);
        missing_.clear();
    }

    void on_grant(Peer& peer, const frame::Grant& grant);
    frame::Release on_recall(Peer& peer);

  private:
    // Above this, it pays to open one piece while the next is sealed.
    static constexpr std::size_t kLongestUnstreamed = 16 * kKiB;
    // Far longer than a blocking send takes to get from its start to its wait.
    static constexpr std::chrono::microseconds kAway{100};

    std::optional<frame::LimitRequest> judge(EagerLimitRequest& request, bool was_away) const;

    std::optional<std::size_t> fixed_;
    std::size_t small_;
    std::size_t ungranted_;
    std::size_t most_;
    Upcalls& upcalls_;
    Counters& counters_;
    std::vector<Peer*> missing_;
    Time left_at_;
};

} // namespace mpisecure
