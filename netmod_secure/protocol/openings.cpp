#include "protocol/openings.h"

namespace mpisecure {

bool Openings::start(Peer& peer, const Record& record) {
    const Bytes room = Receiver::room_in_place(peer);
    const std::size_t size = record.ciphertext.size();
    if (full() || peer.bytes_aside + size > room.size() ||
        !peer.opener.may_open_aside(record.header, peer.records_aside))
        return false;
    const std::size_t helpers = crew_.staff_for(peer.inbound->status.sent);
    if (helpers == 0)
        return false;
    enough_ = batch_size_for(helpers);

    Opening& opening = openings_.emplace_back();
    opening.peer = &peer;
    opening.record = record;
    opening.output = room.subspan(peer.bytes_aside, size);
    opening.borrowed = fabric_.borrow();
    if (opening.borrowed == nullptr) {
        opening.copy = copies_.copy_of(record.whole);
        opening.record = record.copied_to(opening.copy.get());
    }
    ++peer.records_aside;
    peer.bytes_aside += static_cast<std::uint32_t>(size);
    bytes_ += size;
    crew_.start(opening);
    return true;
}

void Openings::wait() {
    crew_.wait_for_all();
    bool sound = true;
    for (Opening& opening : openings_) {
        crew_.wait(opening);
        sound = sound && opening.authentic;
        if (!sound)
            wipe(opening.output);
        if (std::exchange(opening.peer->records_aside, 0) != 0)
            crew_.forget(opening.peer->opener.key());
        opening.peer->bytes_aside = 0;
    }
}

void Openings::clear() {
    for (const Opening& opening : openings_)
        if (opening.borrowed != nullptr)
            fabric_.give_back(opening.borrowed);
    openings_.clear();
    bytes_ = 0;
}

} // namespace mpisecure
