#include "protocol/grants.h"

#include <utility>

namespace mpisecure {

void Grants::on_limit_request(Peer& peer, const frame::LimitRequest& limit_request) {
    expect(!peer.foreign && limit_request.bytes != 0 && limit_request.bytes <= kMaxGrant,
           "it asks for too much");
    Granted& granted = peer.granted;
    // No peer may hold more than half.
    const bool fair = !granted.recalled && std::size_t{granted.total} + limit_request.bytes <=
                                               std::min(budget_ / 2, 2 * kGiB);
    const bool affordable = lent_.now + limit_request.bytes <= budget_;
    if (!fair || !affordable) {
        sender_.queue_control(peer, frame::Grant{0, 1});
        if (fair)
            recall_from_idle();
        return;
    }
    granted.total += limit_request.bytes;
    granted.used = true;
    lent_.raise(limit_request.bytes);
    give(peer, {limit_request.bytes, 1});
}

void Grants::give(Peer& peer, const frame::Grant& grant) {
    peer.granted.unspent += grant.bytes;
    if (!std::exchange(peer.granted.listed, true))
        holders_.push_back(&peer);
    sender_.queue_control(peer, grant);
}

// Idle means that it has spent nothing since the last time that the budget fell short.
void Grants::recall_from_idle() {
    std::erase_if(holders_, [this](Peer* holder) {
        if (std::exchange(holder->granted.used, false))
            return false;
        holder->granted.recalled = true;
        holder->granted.listed = false;
        sender_.queue_control(*holder, frame::Recall{});
        return true;
    });
}

void Grants::on_release(Peer& peer) {
    expect(std::exchange(peer.granted.recalled, false), "it releases what was not recalled");
    take_back(peer, std::exchange(peer.granted.unspent, 0));
}

void Grants::spend(Peer& peer, std::uint32_t size) {
    expect(size <= peer.granted.unspent, "it spent a grant that it lacks");
    peer.granted.unspent -= size;
    peer.granted.used = true;
}

void Grants::renew(Peer& peer, std::uint32_t size) {
    if (peer.granted.listed)
        give(peer, {size, 0});
    else
        take_back(peer, size);
}

void Grants::take_back(Peer& peer, std::uint32_t bytes) {
    peer.granted.total -= bytes;
    lent_.lower(bytes);
}

} // namespace mpisecure
