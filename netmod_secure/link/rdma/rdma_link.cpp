#include "link/rdma/rdma_link.h"

namespace mpisecure::rdma {
namespace {

// Limits on the buffers that await acknowledgement, for one peer and for all. Past the second, each
// peer may still have one, so peers that stall cannot stop the others.
constexpr std::size_t kLinkBacklog = 512 * kKiB;
constexpr std::size_t kTotalBacklog = 16 * kMiB;
static_assert(kLinkBacklog + kMaxRecordSize < ReceiveWindow::kMostAhead);

} // namespace

RdmaLink::RdmaLink(Hub& hub, ProcessId peer, bool of_other_job)
    // A message of the default eager limit fits, with its envelope, and so does a segment.
    : Link({16 * kKiB + kRecordOverhead}),
      sender_(hub.own->id().rank | (peer.world != hub.own->id().world ? Datagram::kOtherWorld : 0) |
              (of_other_job ? Datagram::kOtherJob : 0)),
      hub_(hub), peer_(peer) {}

RdmaLink::~RdmaLink() {
    stop_sending();
}

void RdmaLink::set_path(std::unique_ptr<Path> path, Secret key, std::size_t own_rail) {
    path_ = std::move(path);
    key_ = std::move(key);
    own_rail_ = static_cast<std::uint8_t>(own_rail);
    most_payload_ =
        static_cast<std::uint16_t>(hub_.rails[own_rail].port->mtu() - Datagram::kMostOverhead);
    owe(Owed::ack);
}

void RdmaLink::open(std::size_t peers_rail, std::size_t mtu, ProbeTarget probe_target,
                    bool connects_at_once) {
    peers_rail_ = static_cast<std::uint8_t>(peers_rail);
    most_payload_ =
        std::min(most_payload_, static_cast<std::uint16_t>(mtu - Datagram::kMostOverhead));
    probe_target_ = probe_target;
    records_to_send_ = connects_at_once ? 1 : kRecordsPerEvent;
    send_status(); // with the hello, ahead of the first record
}

std::string RdmaLink::name() const {
    return is_connected() ? hub_.rails[connection_->rail].connector->name()
                          : hub_.rails[own_rail_].port->name();
}

Sending& RdmaLink::start_sending() {
    sending_ = std::make_unique<Sending>(*this, hub_.pools, sent_offset_);
    hub_.sending.push_back(*sending_);
    hub_.timers.emplace(Deadline(), this);
    return *sending_;
}

void RdmaLink::stop_sending() {
    if (!sending_)
        return;
    sent_offset_ = sending_->window.end();
    hub_.backlog.lower(sending_->counted_unsent);
    sending_->unlink();
    sending_.reset();
}

Bytes RdmaLink::reserve(std::size_t size) {
    if (has_ended_) [[unlikely]]
        return {};
    // The progress thread must learn of a new timer.
    set_backlog(!sending_);
    SendWindow& window = sending().window;
    if (window.held() != 0 &&
        (window.held() >= kLinkBacklog || hub_.pools.records.taken() >= kTotalBacklog))
        return {};
    return window.reserve(size);
}

[[gnu::flatten]] void RdmaLink::commit(SealedRecord record) {
    Sending& sending = *sending_;
    sending.has_moved |= sending.window.empty();
    sending.window.commit(record.bytes().size());
    if (!send_records())
        make_ready();
    if (sending.counted_unsent != 0)
        set_backlog(true);
    if (--records_to_send_ == 0) [[unlikely]] {
        records_to_send_ = kRecordsPerEvent;
        raise(Event::Kind::sends_much);
    }
}

void RdmaLink::send_control(ConstBytes control) {
    if (has_ended_)
        return;
    SendWindow& window = sending().window;
    sending_->has_moved |= window.empty();
    copy_bytes(control, window.reserve(control.size(), true).data());
    window.commit(control.size());
    make_ready();
}

// False if the port or the connection has no room.
bool RdmaLink::send_records() {
    SendWindow& window = sending_->window;
    bool had_room = true;
    if (!is_connected() || !window.may_send_segments()) {
        had_room = window.send_datagrams(most_payload_, is_connected(),
                                         [this](const Piece& piece, bool again) {
                                             const std::uint64_t number = send_datagram(piece, 0);
                                             hub_.counters.resent += again && number != 0 ? 1 : 0;
                                             return number;
                                         });
    } else {
        had_room = window.send_segments(connection_->mtu,
                                        [this](const Piece& piece, const RecordBuffer& record) {
                                            return send_segment(piece, record);
                                        });
    }
    if (window.unsent() != sending_->counted_unsent) {
        hub_.backlog.lower(std::exchange(sending_->counted_unsent, window.unsent()));
        hub_.backlog.raise(window.unsent());
    }
    return had_room;
}

bool RdmaLink::send_segment(const Piece& piece, const RecordBuffer& record) {
    return connection_->end->send(std::uint64_t{piece.flags} << PairConnection::kFlagsAt |
                                      std::uint64_t{connection_->peers_id}
                                          << PairConnection::kIdAt |
                                      static_cast<std::uint32_t>(piece.offset),
                                  piece.bytes, record);
}

// The peer has that byte already, and drops it.
void RdmaLink::test_connection() {
    static constexpr std::array<Byte, 1> kAnyByte{};
    if (is_connected() && sending_ && sending_->window.acked() != 0)
        send_segment({sending_->window.acked() - 1, kAnyByte, 0}, RecordBuffer());
}

// Gives the transmission's number, or 0 if the port has no room.
std::uint64_t RdmaLink::send_datagram(const Piece& piece, std::uint32_t flags) {
    if (!path_) [[unlikely]]
        return ++transmissions_; // as good as lost, until the peer's hello comes
    Byte* const room = path_->reserve();
    if (room == nullptr)
        return 0;
    path_->send(write_datagram({piece, static_cast<std::uint32_t>(received_.next()),
                                sender_ | flags, hub_.own->id().world},
                               key_, room));
    if (owed_ == Owed::ack_soon)
        owed_ = Owed::nothing;
    return ++transmissions_;
}

bool RdmaLink::send_status() {
    if (!path_)
        return true; // set_path() will owe one
    // An echo says that what is missing will not come, which segments that wait here would belie.
    Status status{.echo = is_connected() && hub_.has_segments_waiting ? 0 : latest_status_};
    received_.describe_gaps(status);
    std::vector<Byte> hello;
    if (latest_status_ == 0) {
        const std::vector<Byte> address = hub_.rails[own_rail_].port->address();
        hello.push_back(peers_rail_);
        hello.insert(hello.end(), hub_.own->public_key().begin(), hub_.own->public_key().end());
        hello.insert(hello.end(), address.begin(), address.end());
        status.hello = hello;
    }
    std::array<Byte, kKiB> bytes;
    Writer out(Bytes(bytes).first(std::min<std::size_t>(bytes.size(), most_payload_)));
    status.write(out);
    const std::uint8_t flags = owed_ == Owed::request ? Piece::kWantsAck : 0;
    if (send_datagram({transmissions_ + 1, out.written(), flags}, Datagram::kStatus) == 0)
        return false;
    owed_ = Owed::nothing;
    return true;
}

[[gnu::noinline]] void RdmaLink::make_ready() {
    if (!std::exchange(is_ready_, true))
        hub_.ready.push_back(this);
}

void RdmaLink::owe(Owed what) {
    owed_ = std::max(owed_, what);
    if (what != Owed::ack_soon)
        make_ready();
    else if (!std::exchange(is_owing_, true))
        hub_.owing.push_back(this);
}

void RdmaLink::on_ack_delay() {
    is_owing_ = false;
    if (owed_ == Owed::ack_soon)
        owe(Owed::ack);
}

// A request goes after the records, since its answer tells only of what was sent before it.
bool RdmaLink::serve() {
    const bool records_had_room = !sending_ || has_ended_ || send_records();
    is_ready_ = (owed_ >= Owed::ack && !send_status()) || !records_had_room;
    return !is_ready_;
}

[[gnu::flatten]] void RdmaLink::on_datagram(const Datagram& datagram) {
    if (datagram.has(Datagram::kStatus))
        return on_status(datagram);
    // The ack of a replay could be of any age.
    if (receive(datagram.piece, nullptr) && sending_ && sending_->window.acknowledge(datagram.ack))
        note_progress();
}

[[gnu::flatten]] void RdmaLink::on_segment(std::uint64_t prefix, ConstBytes bytes, Lender* lender) {
    // It begins at the next byte, or before that if datagrams have overtaken it.
    const std::uint32_t behind =
        static_cast<std::uint32_t>(received_.next()) - static_cast<std::uint32_t>(prefix);
    if (behind > std::min<std::uint64_t>(ReceiveWindow::kMostAhead, received_.next()))
        ++hub_.counters.rejected;
    else
        receive({received_.next() - behind, bytes,
                 static_cast<std::uint8_t>(prefix >> PairConnection::kFlagsAt)},
                lender);
}

// False if the piece was dropped.
bool RdmaLink::receive(const Piece& piece, Lender* lender) {
    using Outcome = ReceiveWindow::Outcome;
    const Outcome outcome = received_.add(piece, lender, hub_.early_bytes, *this);
    owe(outcome == Outcome::in_order && !piece.is(Piece::kWantsAck) ? Owed::ack_soon : Owed::ack);
    if (outcome == Outcome::in_order || outcome == Outcome::out_of_order) [[likely]]
        return true;
    hub_.counters.duplicates += outcome == Outcome::duplicate ? 1 : 0;
    if (outcome == Outcome::damaged && !has_ended_) {
        end();
        hub_.listener->stream_damaged(peer_, "its pieces do not make a record");
    }
    return false;
}

// A link that has ended still acknowledges, so that its peer can end too.
void RdmaLink::take_record(ConstBytes record, bool is_control, Lender* lender) {
    if (has_ended_) [[unlikely]]
        return;
    if (is_control) [[unlikely]]
        return raise(Event::Kind::control, record);
    if (--records_to_receive_ == 0) [[unlikely]] {
        records_to_receive_ = kRecordsPerEvent;
        raise(Event::Kind::receives_much);
    }
    hub_.listener->record_arrived({.bytes = record, .sender = peer_, .lender = lender});
}

void RdmaLink::on_status(const Datagram& datagram) {
    if (datagram.piece.offset <= latest_status_) {
        ++hub_.counters.duplicates;
        return;
    }
    Status status;
    try {
        status = Status::read(datagram.piece.bytes);
    } catch (const Malformed&) {
        ++hub_.counters.rejected;
        return;
    }
    latest_status_ = datagram.piece.offset;
    if (!path_ && !status.hello.empty())
        raise(Event::Kind::hello, status.hello);
    if (datagram.piece.is(Piece::kWantsAck))
        owe(Owed::ack);
    if (!sending_ || has_ended_)
        return;
    Sending& sending = *sending_;
    sending.is_answered |= sending.first_request != 0 && status.echo >= sending.first_request;
    const bool has_news = sending.window.apply(datagram.ack, status);
    if (has_news)
        note_progress();
    else if (sending.window.has_work())
        make_ready();
    // Too little may follow what is sent again to show whether that is lost too.
    if (has_news && sending.window.has_losses())
        owe(Owed::request);
}

void RdmaLink::note_progress() {
    sending_->has_moved = sending_->has_moved_lately = true;
    if (sending_->window.has_work())
        make_ready();
}

void RdmaLink::raise(Event::Kind kind, ConstBytes bytes) {
    hub_.events.push_back({this, kind, {bytes.begin(), bytes.end()}});
}

// Silence never makes it send a record again, only a request. So a peer that is slow or stopped
// gets a few bytes, and nothing needs an estimate of the round trip.
std::optional<Deadline> RdmaLink::on_timer(Deadline now) {
    Sending& sending = *sending_;
    if (!has_ended_ && std::exchange(sending.has_moved, false)) {
        sending.moved_at = now;
        sending.first_request = 0;
        sending.is_answered = false;
        sending.answered_at.reset();
        return now + liveness::kFirstRequest;
    }
    if (has_ended_ || sending.window.empty()) {
        stop_sending();
        return std::nullopt;
    }
    if (const char* failure = path_ ? path_->failure() : nullptr)
        fail(failure, false);
    if (sending.is_answered && !sending.answered_at)
        sending.answered_at = now;
    if (is_connected() && (connection_->end->has_failed() ||
                           (sending.window.may_send_segments() &&
                            now - sending.answered_at.value_or(now) >= liveness::kTimeForSegments)))
        raise(Event::Kind::connection_lost);
    if (sending.first_request == 0)
        sending.first_request = transmissions_ + 1;
    owe(Owed::request);
    // Senders that have overflowed a queue together must not come back together.
    const auto pause = liveness::pause_before_request(now - sending.moved_at);
    return now + pause / 2 + pause / 256 * static_cast<long>((*hub_.random)() % 256);
}

void RdmaLink::set_connection(PairConnection* connection) {
    if (sending_ && is_connected() && connection == nullptr)
        sending_->window.rewind();
    connection_ = connection;
    make_ready();
}

void RdmaLink::report_change(std::string why) {
    // With LINK=ucx, one transport may carry both datagrams and the connection.
    const bool is_news = !why.empty() || name() != hub_.rails[own_rail_].port->name();
    if (probe_target_ && !has_ended_ && is_news)
        hub_.reports.emplace_back(
            [peer = peer_, name = name(), why = std::move(why)](LinkListener& listener) {
                listener.link_changed(peer, name, why);
            });
}

bool RdmaLink::drain() {
    const bool is_drained = has_ended_ || !sending_ || sending_->window.empty();
    if (!is_drained && !std::exchange(sending_->is_draining, true))
        owe(Owed::request);
    // This process may be about to end.
    if (is_drained && owed_ != Owed::nothing)
        send_status();
    return is_drained;
}

void RdmaLink::end() {
    has_ended_ = true;
    if (connection_ != nullptr)
        raise(Event::Kind::connection_lost);
}

void RdmaLink::close() {
    end();
    is_closed_ = true;
    drain();
}

void RdmaLink::fail(std::string cause, bool way_is_dead) {
    if (has_ended_)
        return;
    end();
    hub_.reports.emplace_back([this, cause = std::move(cause), way_is_dead](LinkListener& to) {
        if (!is_closed_)
            way_is_dead ? to.link_died(peer_, cause) : to.link_failed(peer_, cause);
    });
}

} // namespace mpisecure::rdma
