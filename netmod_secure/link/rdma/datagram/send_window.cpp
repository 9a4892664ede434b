#include "link/rdma/datagram/send_window.h"

namespace mpisecure::rdma {

SendWindow::~SendWindow() {
    forget_datagrams();
    while (!records_.empty())
        pools_.records.give_back(records_.front());
}

void SendWindow::forget_datagrams() {
    while (!datagrams_.empty())
        pools_.sent.release(datagrams_.pop_front());
    under_way_ = lost_ = 0;
}

void SendWindow::rewind() {
    forget_datagrams();
    sent_ = acked_;
    next_ = records_.empty() ? nullptr : &records_.front();
}

[[gnu::noinline]] SendWindow::Sent& SendWindow::first_lost() {
    return *datagrams_.find([](const Sent& sent) { return sent.state == Sent::State::lost; });
}

[[gnu::noinline]] void SendWindow::note_resent(Sent& sent, std::uint64_t number) {
    --lost_;
    sent.number = number;
    sent.state = Sent::State::under_way;
    sent.was_resent = true;
}

void SendWindow::note_arrival(Sent& sent) {
    const Sent::State state = std::exchange(sent.state, Sent::State::arrived);
    if (state == Sent::State::arrived)
        return;
    --(state == Sent::State::lost ? lost_ : under_way_);
    // Nothing tells which of two transmissions has arrived.
    if (!sent.was_resent)
        latest_arrival_ = std::max(latest_arrival_, sent.number);
    if (is_limited_)
        congestion_.note_arrival();
}

void SendWindow::release_up_to(std::uint64_t offset) {
    acked_ = offset;
    while (!datagrams_.empty() && datagrams_.front().piece.end() <= offset) {
        note_arrival(datagrams_.front());
        pools_.sent.release(datagrams_.pop_front());
    }
    while (!records_.empty() && records_.front().end() <= offset) {
        held_ -= records_.front().capacity;
        pools_.records.give_back(records_.front());
    }
    // After a rewind, the connection's last segments may still arrive.
    if (sent_ <= offset) {
        sent_ = offset;
        next_ = records_.empty() ? nullptr : &records_.front();
        pieces_since_request_ = bytes_since_request_ = 0;
    }
}

bool SendWindow::apply(std::uint32_t ack, const Status& status) {
    bool has_news = acknowledge(ack);
    if (ack != static_cast<std::uint32_t>(acked_))
        return has_news; // a later ack has overtaken it
    const auto ranges = std::span(status.ranges).first(status.range_count);
    auto range = ranges.begin();
    datagrams_.for_each([&](Sent& sent) {
        while (range != ranges.end() && acked_ + range->end < sent.piece.end())
            ++range;
        if (range != ranges.end() && acked_ + range->begin <= sent.piece.offset) {
            has_news = has_news || sent.state != Sent::State::arrived;
            note_arrival(sent);
        }
    });
    const unsigned lost_before = lost_;
    // A full list says nothing of what lies beyond it.
    const std::uint64_t known =
        ranges.size() == Status::kMostRanges ? acked_ + ranges.back().end : sent_;
    datagrams_.for_each([&](Sent& sent) {
        if (sent.state == Sent::State::under_way && sent.piece.offset < known &&
            (sent.number + kReordering <= latest_arrival_ || sent.number < status.echo)) {
            sent.state = Sent::State::lost;
            --under_way_;
            ++lost_;
            congestion_.note_loss();
        }
    });
    if (!has_news && lost_ != lost_before && under_way_ == 0)
        congestion_.note_total_loss();
    return has_news;
}

} // namespace mpisecure::rdma
