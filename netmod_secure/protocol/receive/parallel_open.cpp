#include "protocol/receive/parallel_open.h"

namespace mpisecure {

[[gnu::noinline]] bool ParallelOpen::start(Peer& peer, const Record& record, Lender* lender) {
    const Bytes place = Receiver::room_in_place(peer);
    const std::size_t left = place.empty() ? Receiver::left_to_consume(peer) : place.size();
    const std::size_t helpers =
        left == 0 ? 0
                  : thread_pool_.helpers_for(Receiver::stream_size(peer), peer.opener.provider());
    if (helpers == 0 || full())
        return false;
    std::size_t records_before = 0;
    std::size_t bytes_before = 0;
    for (const OpenTask& earlier : tasks_) {
        if (earlier.peer == &peer) {
            bytes_before += earlier.output.size();
            ++records_before;
        }
    }
    const std::size_t size = record.ciphertext.size();
    if (size > left - bytes_before || !peer.opener.may_open_aside(record.header, records_before))
        return false;
    enough_ = batch_size_for(helpers);

    OpenTask& task = tasks_.emplace_back();
    task.peer = &peer;
    task.record = record;
    if (place.empty())
        task.scratch = copies_.take(size);
    task.output =
        place.empty() ? Bytes(task.scratch.get(), size) : place.subspan(bytes_before, size);
    if (lender != nullptr) {
        task.loan = lender->lend();
    } else {
        task.copy = copies_.copy_of(record.whole);
        parse_record({task.copy.get(), record.whole.size()}, task.record, Protection::sealed, {},
                     record.tag().size());
        task.record.header = record.header; // with what a compact one lacks
    }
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
    }
}

} // namespace mpisecure
