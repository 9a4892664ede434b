#include "protocol/send/outbox.h"

#include <cmath>
#include <utility>

namespace mpisecure {
namespace {

// A piece of a long message ends on a cache line, so that the next begins on one: the
// cipher is slower on memory that is both uncached and unaligned.
ConstBytes next_piece(ConstBytes rest, std::size_t most) {
    // Near the end, aligning would leave a few bytes that need a record of their own.
    if (rest.size() < 16 * most)
        return rest.first(std::min(most, rest.size()));
    return rest.first(most - reinterpret_cast<std::uintptr_t>(rest.data() + most) % kCacheLine);
}

std::size_t divide_up(std::size_t whole, std::size_t part) {
    return (whole + part - 1) / part;
}

} // namespace

// Sealing, the link and opening overlap for all but one piece, and each piece has its cost. The
// sum of the two is least where a piece is the geometric mean of the stream and that cost.
std::size_t Outbox::piece_size(Peer& peer, std::size_t stream_size) {
    if (record_size_ != 0)
        return record_size_;
    const RecordSizes& sizes = link_to(peer).record_sizes();
    const auto best = static_cast<std::size_t>(std::sqrt(stream_size / sizes.cost));
    const std::size_t ideal = stream_size / std::max<std::size_t>(best, 1);
    const std::size_t most = std::min(sizes.usual, divide_up(ideal, sizes.unit) * sizes.unit);
    // All are alike, since a short last piece would cost as much as any other.
    const std::size_t pieces =
        ideal < sizes.unit ? std::max<std::size_t>(best, 1) : divide_up(stream_size, most);
    return std::min(most, divide_up(stream_size, pieces * kCacheLine) * kCacheLine);
}

Link& Outbox::connect(Peer& peer) {
    if (peer.connection.has_ended())
        fail("cannot send to ", name_of(peer), ": it has called MPI_Finalize");
    Link* link = &links_.to_self;
    if (peer.id != identity_.card().id()) {
        const Card& card = peers_.card_of(peer);
        try {
            link = &links_.to_others.connect(card, card.address());
        } catch (const Error& error) {
            throw Unreachable(concat("cannot reach ", name_of(peer), ": ", error.what()));
        }
    }
    PeerTable::drop_card(peer);
    peer.link.link_ = link;
    peer.link.unsealed_ = link->unsealed();
    if (!peer.foreign)
        peer.sealer.use_compact_headers();
    peer.link.record_size_ =
        static_cast<std::uint32_t>(record_size_ != 0 ? record_size_ : link->record_sizes().usual);
    peer.link.overhead_ =
        static_cast<std::uint32_t>(peer.sealer.size_of(0, 0, protection_to(peer)));
    if (link != &links_.to_self && !report_link(peer))
        connecting_.push_back(&peer);
    return *link;
}

[[gnu::noinline]] bool Outbox::report_link(const Peer& peer) {
    const std::string name = peer.link.link_->name();
    if (!name.empty())
        upcalls_.connected(peer.id, name, protection_to(peer));
    return !name.empty();
}

void Outbox::close(Peer& peer) {
    report_new_links();
    std::erase(connecting_, &peer);
    if (peer.link.link_ != nullptr)
        peer.link.link_->close();
    peer.link = {};
}

ConstBytes Outbox::cross_job_card() {
    if (cross_job_card_.empty())
        cross_job_card_ = identity_.export_card(identity_.card());
    return cross_job_card_;
}

void Outbox::post_frames(Peer& peer, Bytes room, const Writer& frames) {
    if (peer.link.unsealed_ != nullptr || !peer.sealer.has_compact_headers())
        return post(peer, room, RecordKind::frames, frames.written(), Windowed::yes);
    count_sealing(peer, frames.size());
    commit(*peer.link.link_, peer.sealer.seal_frames(frames, room));
    count_record(peer, room.size(), Windowed::yes);
}

[[gnu::noinline, gnu::flatten]] void Outbox::post(Peer& peer, Bytes room, RecordKind kind,
                                                  ConstBytes plaintext, Windowed windowed) {
    const ConstBytes card = card_to_attach(peer);
    if (LocalLink* unsealed = peer.link.unsealed_) {
        unsealed->commit(peer.sealer.leave_clear(kind, card, plaintext, room));
        counters_.bytes_unsealed += unsealed != &links_.to_self ? plaintext.size() : 0;
    } else {
        count_sealing(peer, plaintext.size());
        commit(*peer.link.link_, peer.sealer.seal(kind, card, plaintext).write_to(room));
    }
    count_record(peer, room.size(), windowed);
}

bool Outbox::try_post(Peer& peer, RecordKind kind, ConstBytes plaintext, Windowed windowed) {
    const Bytes room = reserve(peer, plaintext.size());
    if (!room.empty())
        post(peer, room, kind, plaintext, windowed);
    return !room.empty();
}

// Before the seal.
void Outbox::count_sealing(const Peer& peer, std::size_t plaintext_size) {
    counters_.rekeys += peer.sealer.rekey_due() ? 1U : 0U;
    counters_.bytes_sealed += plaintext_size;
    ++counters_.records_sealed;
}

void Outbox::count_record(Peer& peer, std::size_t record_size, Windowed windowed) {
    ++committed_;
    if (windowed == Windowed::yes) {
        peer.send_flow.count_record(record_size);
        posted_ += peer.foreign ? 0 : 1;
    }
}

std::size_t Outbox::post_stream(Peer& peer, ConstBytes rest, std::size_t stream_size) {
    const std::size_t size = piece_size(peer, stream_size);
    if (protection_to(peer) == Protection::sealed && card_to_attach(peer).empty())
        if (const std::size_t helpers =
                thread_pool_.helpers_for(stream_size, peer.sealer.provider());
            helpers != 0) {
            // Small enough that the last few keep every thread busy.
            const std::size_t fine = batch_size_for(helpers) / (4 * (helpers + 1));
            return post_batch(peer, rest, std::min(size, fine), helpers);
        }
    const ConstBytes piece = next_piece(rest, size);
    return try_post(peer, RecordKind::bulk, piece, Windowed::yes) ? piece.size() : 0;
}

std::size_t Outbox::post_block(Peer& peer, const ForwardedBlock& block, std::size_t offset) {
    Link& link = link_to(peer);
    const bool attached = block.is_shared() && link.shares_blocks();
    const std::size_t size =
        attached ? block.size() : std::min(block.size() - offset, record_size(peer));
    const Bytes room = attached ? link.reserve_with_attachment(peer.sealer.forwarding_size())
                                : link.reserve(peer.sealer.forwarding_size() + size);
    if (room.empty())
        return 0;
    count_sealing(peer, kKeySize);
    commit(link,
           attached ? peer.sealer.attach(block, room) : peer.sealer.forward(block, offset, room));
    count_record(peer, peer.sealer.forwarding_size() + size, Windowed::yes);
    return size;
}

// This thread spends the nonces, and commits each record while later ones are being sealed.
// A batch has one key, so no helper sees it replaced.
std::size_t Outbox::post_batch(Peer& peer, ConstBytes rest, std::size_t piece_size,
                               std::size_t helpers) {
    const std::size_t most = std::min(rest.size(), batch_size_for(helpers));
    std::size_t taken = 0;
    do {
        const ConstBytes piece = next_piece(rest.subspan(taken), piece_size);
        const Bytes room = reserve(peer, piece.size());
        if (room.empty())
            break;
        count_sealing(peer, piece.size());
        thread_pool_.start(batch_.emplace_back(peer.sealer, piece, room));
        count_record(peer, room.size(), Windowed::yes);
        taken += piece.size();
    } while (taken < most && batch_.size() < CipherThreadPool::kMostTasks &&
             peer.send_flow.window_open() && !peer.sealer.rekey_due());
    for (SealTask& task : batch_) {
        thread_pool_.wait(task);
        commit(link_to(peer), task.sealed.value());
    }
    batch_.clear();
    return taken;
}

} // namespace mpisecure
