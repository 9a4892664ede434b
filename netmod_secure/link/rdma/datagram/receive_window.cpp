#include "link/rdma/datagram/receive_window.h"

#include "base/limits.h"

namespace mpisecure::rdma {

ReceiveWindow::Outcome ReceiveWindow::add_slowly(const Piece& piece, std::size_t& early_bytes,
                                                 Sink& sink) {
    if (piece.end() <= next_)
        return Outcome::duplicate;
    if (piece.offset > next_)
        return keep(piece, early_bytes);
    const bool had_gap = has_gap();
    if (!pending_)
        pending_ = std::make_unique<Pending>();
    bool is_sound = take(piece, sink);
    for (auto& early = pending_->early; !early.empty() && early.begin()->first <= next_;) {
        const auto kept = early.extract(early.begin());
        early_bytes -= kept.mapped().cost();
        is_sound = is_sound && take({kept.key(), kept.mapped().bytes, kept.mapped().flags}, sink);
    }
    if (pending_->early.empty() && pending_->record.empty())
        pending_.reset();
    return !is_sound ? Outcome::damaged : had_gap ? Outcome::out_of_order : Outcome::in_order;
}

ReceiveWindow::Outcome ReceiveWindow::keep(const Piece& piece, std::size_t& early_bytes) {
    if (pending_ && pending_->early.contains(piece.offset))
        return Outcome::duplicate;
    if (piece.end() - next_ > kMostAhead || early_bytes >= kMostEarly)
        return Outcome::no_room;
    if (!pending_)
        pending_ = std::make_unique<Pending>();
    Early& early = pending_->early[piece.offset];
    early = {{piece.bytes.begin(), piece.bytes.end()}, piece.flags};
    early_bytes += early.cost();
    return Outcome::out_of_order;
}

// What a connection may have lost is sent again in smaller pieces, so pieces can overlap.
bool ReceiveWindow::take(const Piece& piece, Sink& sink) {
    if (piece.end() <= next_)
        return true;
    const ConstBytes news = piece.bytes.last(piece.end() - next_);
    std::vector<Byte>& record = pending_->record;
    const bool is_whole = record.empty() && piece.offset == next_ && piece.is(Piece::kEndsRecord);
    // A control record has no tag of its own, so no byte from a connection may become part of one.
    if (!is_whole && (piece.is(Piece::kControl) || record.size() + news.size() > kMaxRecordSize))
        return false;
    next_ = piece.end();
    if (is_whole) {
        sink.take_record(news, piece.is(Piece::kControl), nullptr);
        return true;
    }
    record.reserve(16 * kKiB + 2 * kRecordOverhead); // the usual record
    record.insert(record.end(), news.begin(), news.end());
    if (piece.is(Piece::kEndsRecord)) {
        sink.take_record(record, false, nullptr);
        record.clear();
    }
    return true;
}

void ReceiveWindow::describe_gaps(Status& status) const {
    if (!pending_)
        return;
    Status::Range* last = nullptr;
    for (const auto& [offset, early] : pending_->early) {
        const auto begin = static_cast<std::uint32_t>(offset - next_);
        if (last == nullptr || begin > last->end) {
            if (status.range_count == Status::kMostRanges)
                return;
            last = &status.ranges.at(status.range_count++);
            last->begin = begin;
        }
        last->end = std::max(last->end, begin + static_cast<std::uint32_t>(early.bytes.size()));
    }
}

} // namespace mpisecure::rdma
