#include "protocol/outbox.h"

#include <utility>

namespace mpisecure {
namespace {

constexpr std::size_t kLeastCost = 16 * kKiB;

// A piece of a long message ends on a cache line, so that the next begins on one: the
// cipher is slower on memory that is both uncached and unaligned.
ConstBytes next_piece(ConstBytes rest, std::size_t most) {
    if (rest.size() < 4 * most)
        return rest.first(std::min(most, rest.size()));
    return rest.first(most - reinterpret_cast<std::uintptr_t>(rest.data() + most) % kCacheLine);
}

} // namespace

std::size_t Outbox::record_size(Peer& peer) {
    const std::size_t size = link_to(peer).record_size;
    return departing_cost_ < kSharedBudget ? size : std::min(size, kLeastCost);
}

std::size_t Outbox::piece_size(Peer& peer, std::size_t stream_size) {
    constexpr std::size_t kPieces = 16;
    return std::min(record_size(peer),
                    std::max(link_to(peer).short_record_size, stream_size / kPieces));
}

const Link& Outbox::connect(Peer& peer) {
    if (peer.disconnected())
        fail("cannot send to ", name_of(peer), ": it has called MPI_Finalize");
    const Card& card = peers_.card_of(peer);
    try {
        peer.link = fabric_.connect(card.address(), &peer);
    } catch (const Error& error) {
        throw Unreachable(concat("cannot reach ", name_of(peer), ": ", error.what()));
    }
    PeerTable::drop_card(peer);
    if (record_size_ != 0)
        peer.link->record_size = peer.link->short_record_size = record_size_;
    host_.connected(peer.id, *peer.link);
    return *peer.link;
}

// Another world's process may not know us until it has answered.
ConstBytes Outbox::card_to_attach(const Peer& peer) {
    if (!peer.foreign || peer.opener.next_sequence() != 0) [[likely]]
        return {};
    if (cross_job_card_.empty())
        cross_job_card_ = identity_.export_card(identity_.card());
    return cross_job_card_;
}

void Outbox::disconnect(Peer& peer) {
    if (peer.link)
        fabric_.disconnect(*peer.link);
    peer.link.reset();
}

void Outbox::post(Peer& peer, RecordKind kind, ConstBytes plaintext) {
    count_posted(peer, seal_and_send(peer, kind, plaintext));
}

// Before the seal.
void Outbox::count_sealing(const Peer& peer, std::size_t plaintext_size) {
    counters_.rekeys += peer.sealer.rekey_due() ? 1U : 0U;
    counters_.bytes_sealed += plaintext_size;
    ++counters_.records_sealed;
}

void Outbox::count_posted(Peer& peer, std::size_t record_size) {
    peer.send_flow.count_record(record_size);
    posted_ += peer.foreign ? 0 : 1;
}

std::size_t Outbox::post_stream(Peer& peer, ConstBytes rest, std::size_t stream_size) {
    const std::size_t size = piece_size(peer, stream_size);
    if (!link_to(peer).within_node && card_to_attach(peer).empty() &&
        departing_cost_ < kSharedBudget)
        if (const std::size_t helpers = thread_pool_.helpers_for(stream_size); helpers != 0) {
            const std::size_t most = batch_size_for(helpers);
            // Small enough that the last few keep every thread busy.
            return post_batch(peer, rest, std::min(size, most / (4 * (helpers + 1))), helpers);
        }
    const ConstBytes piece = next_piece(rest, size);
    post(peer, RecordKind::bulk, piece);
    return piece.size();
}

std::size_t Outbox::post_block(Peer& peer, const ForwardedBlock& forwarded, std::size_t offset) {
    const std::size_t size = std::min(forwarded.size() - offset, record_size(peer) - kKeySize - 4);
    const std::uint64_t sequence = peer.sealer.next_sequence();
    count_sealing(peer, kKeySize);
    auto record = peer.sealer.carry(forwarded, offset, size);
    count_posted(peer, hand_over(link_to(peer), record, prepare(peer, sequence, record.size())));
    return size;
}

// This thread spends the nonces, and sends each record while later ones are being sealed.
// A batch has one key, so no helper sees it replaced.
std::size_t Outbox::post_batch(Peer& peer, ConstBytes rest, std::size_t piece_size,
                               std::size_t helpers) {
    const std::size_t most = batch_size_for(helpers);
    // What a helper seals must be copied to shared memory; this thread's share need not be.
    const bool keeps_share = link_to(peer).shared_memory;
    std::size_t taken = 0;
    do {
        const ConstBytes piece = next_piece(rest.subspan(taken), piece_size);
        count_sealing(peer, piece.size());
        SealTask& task = batch_.emplace_back(peer, piece);
        task.descriptor = &prepare(peer, task.sequence, task.record.size());
        count_posted(peer, task.record.size());
        task.given_out = !keeps_share || batch_.size() % (2 * helpers + 1) != 1;
        if (task.given_out)
            thread_pool_.start(task);
        taken += piece.size();
    } while (taken < std::min(rest.size(), most) && batch_.size() < CipherThreadPool::kMostTasks &&
             peer.send_flow.window_open() && !peer.sealer.rekey_due());
    for (SealTask& task : batch_) {
        if (task.given_out)
            thread_pool_.wait(task);
        hand_over(link_to(peer), task.record, *task.descriptor);
    }
    batch_.clear();
    thread_pool_.forget(peer.sealer.key());
    return taken;
}

std::size_t Outbox::seal_and_send(Peer& peer, RecordKind kind, ConstBytes plaintext) {
    const Link& link = link_to(peer);
    const ConstBytes card = card_to_attach(peer);
    const std::uint64_t sequence = peer.sealer.next_sequence();
    if (link.within_node) {
        counters_.bytes_unsealed += plaintext.size();
        auto record = peer.sealer.leave_clear(kind, card, plaintext);
        return hand_over(*link.within_node, record, prepare(peer, sequence, record.size()));
    }
    count_sealing(peer, plaintext.size());
    auto record = peer.sealer.seal(kind, card, plaintext);
    const std::size_t size = hand_over(link, record, prepare(peer, sequence, record.size()));
    if (kind == RecordKind::frames)
        prefetch_.expect_to(peer, plaintext.size());
    return size;
}

SendDescriptor& Outbox::prepare(Peer& peer, std::uint64_t sequence, std::size_t size) {
    SendDescriptor& descriptor =
        spare_ != nullptr ? *std::exchange(spare_, nullptr) : descriptors_.acquire();
    BlockPool& buffers = link_to(peer).within_node ? clear_buffers_ : sealed_buffers_;
    if (!descriptor.block || !buffers.suits(descriptor.block, size))
        descriptor.block = buffers.take(size);
    descriptor.peer = &peer;
    descriptor.sequence = sequence;
    descriptor.buffer = {descriptor.block.get(), size};
    return descriptor;
}

template <class Way, class Outgoing>
std::size_t Outbox::hand_over(const Way& way, Outgoing& record, SendDescriptor& descriptor) {
    Peer& peer = *descriptor.peer;
    try {
        if (fabric_.send(way, record, descriptor)) {
            if (SendDescriptor* older = std::exchange(spare_, &descriptor))
                descriptors_.release(*older);
            return record.size();
        }
    } catch (const Error& error) {
        throw Unreachable(concat("cannot send to ", name_of(peer), ": ", error.what()));
    }
    descriptor.cost = std::max(record.size(), kLeastCost);
    peer.descriptors.push_back(descriptor);
    peer.departing_cost += descriptor.cost;
    departing_cost_ += descriptor.cost;
    counters_.departing_bytes.raise(record.size());
    return record.size();
}

Peer& Outbox::reclaim(Fabric::Ticket& ticket) {
    auto& descriptor = static_cast<SendDescriptor&>(ticket);
    Peer& peer = *descriptor.peer;
    peer.departing_cost -= descriptor.cost;
    departing_cost_ -= descriptor.cost;
    counters_.departing_bytes.lower(descriptor.buffer.size());
    descriptor.unlink();
    descriptors_.release(descriptor);
    return peer;
}

} // namespace mpisecure
