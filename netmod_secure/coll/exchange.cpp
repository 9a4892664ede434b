#include "coll/exchange.h"

#include <utility>

namespace mpisecure {
namespace {

// In each direction. A receiver starts only transfers that their sender has started,
// so neither limit can deadlock.
constexpr std::size_t kMostTransfers = 8;
// Blocks up to this size leave at once, so an announcement would only double their number.
constexpr std::size_t kLargestUnannounced = 16 * kKiB;
// Sealing ahead costs two more copies, so it waits until a rank is really late.
constexpr std::chrono::microseconds kLate(200);

} // namespace

Exchange::Exchange(Messaging& messaging, CommView& comm, const Call& call)
    : Collective(messaging, comm, call), others_(comm.size()), unserved_(comm.size() - 1),
      unmatched_(unserved_ * call.shape.block), busy_at_(messaging.now()) {
    const bool announced = one_block_for_all() || call.shape.block > kLargestUnannounced;
    others_[comm.rank].arrived = true;
    for (Rank step = 1; step < comm.size(); ++step) {
        const Rank other = (comm.rank + step) % comm.size();
        if (announced)
            send(other, {Kind::arrived}, ConstBytes(), notices_);
        else
            note_arrival(other);
    }
}

bool Exchange::advance() {
    while (Message* announcement = matched_probe(kAnyRank, {Kind::arrived})) {
        note_arrival(source_of(*announcement));
        receive(*announcement, Bytes(), notices_);
    }
    start_receives();
    bool cipher_used = finish_receives();

    for (; !waiting_.empty() && outgoing_.size() < kMostTransfers; waiting_.pop_front())
        outgoing_.emplace_back().to = waiting_.front();
    for (auto outgoing = outgoing_.begin(); outgoing != outgoing_.end();) {
        cipher_used = serve(*outgoing, !cipher_used) || cipher_used;
        if (!outgoing->all_sent || outgoing->pending != 0) {
            ++outgoing;
            continue;
        }
        --unserved_;
        if (const auto chunks = sealed_.extract(outgoing->to))
            for (const auto& forwarded : chunks.mapped())
                sealed_bytes_ -= forwarded->size();
        outgoing = outgoing_.erase(outgoing);
    }

    if (cipher_used || !outgoing_.empty() || !incoming_.empty() || !waiting_.empty())
        busy_at_ = messaging_.now();
    else if (unserved_ != 0)
        seal_ahead();
    return unserved_ == 0 && unmatched_ == 0 && incoming_.empty() && notices_ == 0;
}

void Exchange::note_arrival(Rank rank) {
    if (std::exchange(others_[rank].arrived, true))
        disagree(rank);
    waiting_.push_back(rank);
}

void Exchange::start_receives() {
    const std::size_t block = call_.shape.block;
    while (unmatched_ != 0 && incoming_.size() < kMostTransfers) {
        Message* message = matched_probe(kAnyRank, {Kind::plain});
        const bool sealed = message == nullptr;
        if (sealed && (message = matched_probe(kAnyRank, {Kind::forwarded})) == nullptr)
            return;
        Incoming& incoming = incoming_.emplace_back();
        incoming.from = source_of(*message);
        Other& other = others_[incoming.from];
        const std::size_t size =
            sealed ? std::min(chunk_size_, block - other.forwarded_matched) : message->size;
        if (size == 0 || size > block - other.forwarded_matched - other.plain_matched ||
            (!sealed && other.plain_matched != 0))
            disagree(incoming.from);
        incoming.size = size;
        unmatched_ -= size;
        if (sealed) {
            incoming.offset =
                std::exchange(other.forwarded_matched, other.forwarded_matched + size);
            incoming.forwarded = messaging_.make_block(size, false);
            receive(*message, *incoming.forwarded, incoming.pending);
        } else {
            other.plain_matched = size;
            receive(*message, block_from(incoming.from).last(size), incoming.pending);
        }
    }
}

// True if it has run the cipher.
bool Exchange::finish_receives() {
    bool opened = false;
    incoming_.remove_if([&](const Incoming& incoming) {
        if (incoming.pending != 0 || (incoming.forwarded && std::exchange(opened, true)))
            return false;
        if (incoming.forwarded)
            open(*incoming.forwarded, incoming.from, incoming.from,
                 label_offset(comm_.rank, incoming.offset),
                 block_from(incoming.from).subspan(incoming.offset, incoming.size));
        return true;
    });
    return opened;
}

// True if it has run the cipher.
bool Exchange::serve(Outgoing& outgoing, bool may_seal) {
    if (outgoing.all_sent)
        return false;
    const std::size_t block = call_.shape.block;
    const bool sealed_now = one_block_for_all() && may_seal && seal_next_for(outgoing.to);
    if (one_block_for_all() || sealed_.contains(outgoing.to))
        for (const auto& chunks = sealed_for(outgoing.to); outgoing.chunks_sent < chunks.size();)
            send(outgoing.to, {Kind::forwarded}, *chunks[outgoing.chunks_sent++], outgoing.pending);
    const std::size_t sent = outgoing.chunks_sent * chunk_size_;
    if (!one_block_for_all() && sent < block)
        send(outgoing.to, {Kind::plain}, block_for(outgoing.to).subspan(sent), outgoing.pending);
    outgoing.all_sent = !one_block_for_all() || sent >= block;
    return sealed_now;
}

bool Exchange::seal_next_for(Rank destination) {
    auto& chunks = sealed_for(destination);
    const std::size_t offset = chunks.size() * chunk_size_;
    if (offset >= call_.shape.block)
        return false;
    const ConstBytes rest = block_for(destination).subspan(offset);
    const ConstBytes chunk = rest.first(std::min(rest.size(), chunk_size_));
    const bool for_this_host = one_block_for_all()
                                   ? comm_.nodes.members(comm_.nodes.of(comm_.rank)).size() > 1
                                   : is_on_this_node(destination);
    ForwardedBlock& sealed =
        *chunks.emplace_back(messaging_.make_block(chunk.size(), for_this_host));
    seal(sealed, label_offset(destination, offset), chunk);
    sealed_bytes_ += sealed.size();
    return true;
}

void Exchange::seal_ahead() {
    if (one_block_for_all()) {
        seal_next_for(comm_.rank);
        return;
    }
    if (messaging_.now() - busy_at_ < kLate || sealed_bytes_ + chunk_size_ > kBudget)
        return;
    // Within a node group, a block costs no cipher.
    while (next_late_ < comm_.size() &&
           (others_[next_late_].arrived ||
            comm_.node_groups.of(next_late_) == comm_.node_groups.of(comm_.rank) ||
            !seal_next_for(next_late_)))
        ++next_late_;
}

} // namespace mpisecure
