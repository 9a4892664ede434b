#include "protocol/parallel_open.h"

namespace mpisecure {

bool ParallelOpen::start(Peer& peer, const Record& record) {
    const Bytes room = Receiver::room_in_place(peer);
    const std::size_t size = record.ciphertext.size();
    if (full() || peer.bytes_aside + size > room.size() ||
        !peer.opener.may_open_aside(record.header, peer.records_aside))
        return false;
    const std::size_t helpers = thread_pool_.helpers_for(peer.inbound->status.sent);
    if (helpers == 0)
        return false;
    enough_ = batch_size_for(helpers);

    OpenTask& task = tasks_.emplace_back();
    task.peer = &peer;
    task.record = record;
    task.output = room.subspan(peer.bytes_aside, size);
    task.borrowed = fabric_.borrow();
    if (task.borrowed == nullptr) {
        task.copy = copies_.copy_of(record.whole);
        task.record = record.copied_to(task.copy.get());
    }
    ++peer.records_aside;
    peer.bytes_aside += static_cast<std::uint32_t>(size);
    bytes_ += size;
    thread_pool_.start(task);
    return true;
}

void ParallelOpen::wait() {
    thread_pool_.wait_for_all();
    bool sound = true;
    for (OpenTask& task : tasks_) {
        thread_pool_.wait(task);
        sound = sound && task.authentic;
        if (!sound)
            wipe(task.output);
        if (std::exchange(task.peer->records_aside, 0) != 0)
            thread_pool_.forget(task.peer->opener.key());
        task.peer->bytes_aside = 0;
    }
}

void ParallelOpen::clear() {
    for (const OpenTask& task : tasks_)
        if (task.borrowed != nullptr)
            fabric_.give_back(task.borrowed);
    tasks_.clear();
    bytes_ = 0;
}

} // namespace mpisecure
