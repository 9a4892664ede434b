#include "protocol/flow/grants.h"

#include <utility>

namespace mpisecure {

void Grants::on_limit_request(Peer& peer, const frame::LimitRequest& request) {
    expect(!peer.foreign && request.bytes != 0 && request.bytes <= kMaxGrant,
           "it asks for too much");
    EagerGrant& granted = peer.grant;
    // No peer may hold more than half.
    const bool fair = !granted.recalled_ && std::size_t{granted.total_} + request.bytes <=
                                                std::min(budget_ / 2, 2 * kGiB);
    const bool affordable = lent_.now + request.bytes <= budget_;
    if (!fair || !affordable) {
        sender_.queue_control(peer, frame::Grant{0, 1});
        if (fair)
            recall_from_idle();
        return;
    }
    granted.total_ += request.bytes;
    granted.used_ = true;
    lent_.raise(request.bytes);
    give(peer, {request.bytes, 1});
}

void Grants::give(Peer& peer, const frame::Grant& grant) {
    peer.grant.unspent_ += grant.bytes;
    if (!std::exchange(peer.grant.listed_, true))
        holders_.push_back(&peer);
    sender_.queue_control(peer, grant);
}

// Idle means that it has spent nothing since the last time that the budget fell short.
void Grants::recall_from_idle() {
    std::erase_if(holders_, [this](Peer* holder) {
        if (std::exchange(holder->grant.used_, false))
            return false;
        holder->grant.recalled_ = true;
        holder->grant.listed_ = false;
        sender_.queue_control(*holder, frame::Recall{});
        return true;
    });
}

void Grants::on_release(Peer& peer) {
    expect(std::exchange(peer.grant.recalled_, false), "it releases what was not recalled");
    take_back(peer, std::exchange(peer.grant.unspent_, 0));
}

void Grants::spend(Peer& peer, std::uint32_t size) {
    expect(size <= peer.grant.unspent_, "it spent a grant that it lacks");
    peer.grant.unspent_ -= size;
    peer.grant.used_ = true;
}

void Grants::renew(Peer& peer, std::uint32_t size) {
    if (peer.grant.listed_)
        give(peer, {size, 0});
    else
        take_back(peer, size);
}

void Grants::take_back(Peer& peer, std::uint32_t bytes) {
    peer.grant.total_ -= bytes;
    lent_.lower(bytes);
}

} // namespace mpisecure
