#include "protocol/engine.h"

#include <utility>

namespace mpisecure {
namespace {

// Time for a receiver that is polling to open a few records.
constexpr std::chrono::microseconds kWaitForRoom(500);
// While messages to this process keep coming, one poll in so many looks at the links.
constexpr unsigned kLoopsPerPoll = 8;

MatchOptions matching(const Settings& settings, SearchLog& log) {
    return {settings.match_capacity, settings.match_profile.empty() ? nullptr : &log};
}

} // namespace

Engine::Engine(const Settings& settings, Provider& provider, Identity& identity,
               Transport& transport, std::size_t ranks_on_host, Upcalls& upcalls)
    : upcalls_(upcalls), provider_(provider), identity_(identity), transport_(transport),
      peers_(identity, provider, settings, upcalls, counters_),
      thread_pool_(
          provider, [&upcalls] { return upcalls.make_provider(); }, settings.helper_threads,
          ranks_on_host),
      outbox_({transport, loopback_}, upcalls, identity, peers_, thread_pool_, counters_,
              settings.record_size),
      limits_(settings.eager_limit, upcalls, counters_),
      sender_(outbox_, upcalls, limits_, counters_),
      grants_(settings.eager_memory, sender_, counters_),
      unexpected_(settings.unexpected_memory, settings.unexpected_messages,
                  matching(settings, unexpected_searches_), counters_),
      receiver_(unexpected_, sender_, grants_, upcalls, matching(settings, posted_searches_),
                counters_),
      termination_(sender_, peers_, card().id().rank, card().world_size()),
      disconnects_(sender_, outbox_, upcalls), parallel_open_(thread_pool_),
      inbox_(peers_,
             {sender_, receiver_, limits_, grants_, termination_, disconnects_, origin_, server_,
              upcalls},
             parallel_open_, counters_, card().id().rank) {
    transport.start(identity);
}

Counters Engine::counters() const {
    Counters all = counters_;
    all.bytes_unsealed += bytes_mapped_.load(std::memory_order_relaxed);
    all.departing_bytes = transport_.backlog();
    const RdmaCounters rdma = transport_.rdma_counters();
    all.packets_rejected = rdma.rejected;
    all.packets_repeated = rdma.duplicates;
    all.datagrams_resent = rdma.resent;
    all.connections = rdma.connections;
    return all;
}

Peer& Engine::contact(std::uint32_t rank) {
    Peer* found = nullptr;
    guarded([&] { found = &peers_.of_rank(rank); });
    self_ = peers_.find(card().id().rank);
    return *found;
}

Peer& Engine::peer(ConstBytes cross_job_card) {
    Peer* found = nullptr;
    guarded([&] {
        try {
            found = &peers_.of_cross_job_card(cross_job_card);
        } catch (const Malformed& reason) {
            fail("authentication failed for the card of another job's process: ", reason.what());
        }
    });
    return *found;
}

const Card& Engine::card_of(Peer& peer) {
    const Card* found = nullptr;
    guarded([&] { found = &peers_.card_of(peer); });
    return *found;
}

[[gnu::flatten]] Sent Engine::try_send(Peer& to, const Envelope& envelope, const Data& data,
                                       Gather gather) {
    if (busy_)
        return MPISECURE_NOT_SENT;
    // A program that only ever starts sends would otherwise queue them all.
    if (to.send.has_backlog()) [[unlikely]]
        catch_up();
    Sent sent = MPISECURE_NOT_SENT;
    if (&to == self_ && copy_to_self(envelope, data)) [[unlikely]]
        return MPISECURE_SENT;
    guarded([&] { sent = sender_.send_small(to, envelope, data, gather); });
    limits_.note_leaving();
    return sent;
}

// Straight into a posted receive, unless an earlier message is still on its way.
[[gnu::noinline]] bool Engine::copy_to_self(const Envelope& envelope, const Data& data) {
    if (data.layout != nullptr || self_->send.has_queued() || !loopback_.drain() ||
        inbox_.has_parked())
        return false;
    bool copied = false;
    guarded(
        [&] { copied = receiver_.deliver_if_posted(envelope, bytes_at(data.address, data.size)); });
    counters_.eager_sends += copied ? 1 : 0;
    report_finished();
    return copied;
}

void Engine::end_bursts() {
    if (!has_gathered())
        sender_.end_round();
    else if (!busy_)
        guarded([&] { sender_.end_round(); });
}

SendOp* Engine::queue_send(Peer& to, const Envelope& envelope, const Payload& payload,
                           SendMode mode, Completion completion) {
    SendOp* op = nullptr;
    const bool long_eager = !busy_ && mode != SendMode::synchronous &&
                            to.limit_request.is_granted() && limits_.needs_grant(payload.size);
    guarded([&] {
        if (long_eager && !limits_.has_grant(to, payload.size))
            poll(); // for a renewal
        const bool first_in_line = !to.send.has_backlog();
        op = &sender_.queue_message(to, envelope, payload, mode, completion);
        if (long_eager && first_in_line)
            send_while_link_takes(*op);
    });
    limits_.note_leaving();
    return op;
}

SendOp* Engine::start_send(Peer& to, const Envelope& envelope, const Payload& payload,
                           bool synchronous, Completion completion) {
    SendOp* op = queue_send(to, envelope, payload,
                            synchronous ? SendMode::synchronous : SendMode::standard, completion);
    if (payload.size <= limits_.small() || payload.size > limits_.ungranted())
        report_finished();
    return op;
}

SendOp* Engine::start_send_later(Peer& to, const Envelope& envelope, const Payload& payload,
                                 bool synchronous, Completion completion) {
    if (payload.size <= limits_.small() || failure_ || in_forked_child())
        return start_send(to, envelope, payload, synchronous, completion);
    return &sender_.queue_message(to, envelope, payload,
                                  synchronous ? SendMode::synchronous : SendMode::standard,
                                  completion);
}

// Data still queued when this call returns is sent only during the next MPI call.
void Engine::send_while_link_takes(const SendOp& op) {
    std::size_t sent = 0;
    for (Time moved_at = upcalls_.now();; poll()) {
        sender_.retry_blocked();
        sender_.flush();
        if (op.state != SendOp::State::streaming && op.state != SendOp::State::held)
            return;
        if (std::exchange(sent, op.offset) != op.offset)
            moved_at = upcalls_.now();
        else if (upcalls_.now() - moved_at > kWaitForRoom)
            return;
    }
}

void Engine::send_to(std::uint32_t rank, const Envelope& envelope, const Payload& payload,
                     SendMode mode, Completion completion) {
    Peer& to = peer(rank);
    if (mode != SendMode::synchronous &&
        try_send(to, envelope, payload, collectives_gather_) != MPISECURE_NOT_SENT)
        report(completion, {});
    else
        queue_send(to, envelope, payload, mode, completion);
    report_finished();
}

void Engine::send_claim(std::uint32_t rank, const frame::SizeClaim& claim) {
    Peer& to = peer(rank);
    guarded([&] { sender_.queue_control(to, claim); });
}

void Engine::send_port_frame(Peer& to, const frame::MpiPort& frame) {
    if (to.connection.is_open())
        guarded([&] { sender_.queue_control(to, frame); });
}

ReceiveOp* Engine::start_receive(const MatchKey& pattern, const Data& data, Completion completion) {
    ReceiveOp* op = nullptr;
    guarded([&] { op = &receiver_.receive(pattern, data, completion); });
    report_finished();
    return op;
}

void Engine::receive(Message& matched, const Payload& payload, Completion completion) {
    guarded(
        [&] { receiver_.receive(static_cast<UnexpectedMessage&>(matched), payload, completion); });
    report_finished();
}

const Message* Engine::probe(const MatchKey& pattern) {
    const Message* message = nullptr;
    guarded([&] { message = unexpected_.find(pattern); });
    return message;
}

Message* Engine::matched_probe(const MatchKey& pattern) {
    Message* message = nullptr;
    guarded([&] { message = unexpected_.matched_probe(pattern); });
    return message;
}

void Engine::cancel(SendOp& op) {
    Peer& peer = *op.peer;
    const bool to_self = !busy_ && peer.id == card().id();
    guarded([&] {
        sender_.cancel(op);
        if (to_self)
            inbox_.take_parked();
        // Otherwise the message could be gone before its request said so.
        while (to_self && (peer.send.has_queued_control() || !loopback_.drain())) {
            sender_.retry_blocked();
            sender_.flush();
            loopback_.poll(*this);
        }
    });
    report_finished();
}

void Engine::cancel(ReceiveOp& op) {
    guarded([&] { receiver_.cancel(op); });
    report_finished();
}

std::unique_ptr<ForwardedBlock> Engine::make_block(std::size_t plaintext_size, bool for_this_host) {
    const std::size_t size = plaintext_size + tag_size();
    return std::make_unique<ForwardedBlock>(
        block_pool_, size, for_this_host ? transport_.make_shared_block(size) : nullptr);
}

void Engine::seal(std::span<const BlockToSeal> batch, Secret& chain) {
    guarded([&] { block_cipher_.seal(batch, chain); });
}

void Engine::open(std::span<const BlockToOpen> batch) {
    guarded([&] { block_cipher_.open(batch, card().id().rank); });
}

bool Engine::poll_links() {
    had_receives_ = counters_.posted.now != 0;
    const bool arrived = transport_.poll(*this);
    link_events_ += arrived ? 1 : 0;
    inbox_.take_first_records();
    return arrived;
}

bool Engine::poll() {
    const bool unparked = inbox_.take_parked();
    const bool looped = loopback_.poll(*this);
    // A system call costs more than a message to this process, so those go first, but not for ever.
    const bool arrived = (!looped || ++loops_ % kLoopsPerPoll == 0) && poll_links();
    if (!parallel_open_.empty()) {
        for (std::size_t polls = 0;
             polls < CipherThreadPool::kMostTasks && parallel_open_.wants_more() && poll_links();
             ++polls) {
        }
        inbox_.settle();
    }
    if (!losses_.empty()) [[unlikely]]
        judge_losses();
    return unparked || looped || arrived;
}

bool Engine::progress() {
    limits_.note_return(
        [this](Peer& peer, frame::LimitRequest request) { sender_.queue_control(peer, request); });
    // The progress thread may have finished what the program has come back for.
    return (has_finished() && !has_gathered() && !failure_ && !in_forked_child() &&
            report_finished()) ||
           advance();
}

bool Engine::advance() {
    if (busy_ && !failure_)
        return false;
    const std::uint64_t committed = outbox_.committed();
    bool arrived = false;
    guarded([&] {
        sender_.end_round();
        arrived = poll();
        if (server_.has_waiters()) [[unlikely]]
            arrived |= server_.admit_waiters();
        if (origin_.has_unsent()) [[unlikely]]
            arrived |= origin_.send_unsent();
        sender_.wake_gathering();
        if (!arrived && !sender_.has_ready_peer())
            provider_.work_ahead();
        sender_.retry_blocked();
        outbox_.report_new_links();
        if (!disconnects_.done()) [[unlikely]]
            disconnects_.step();
    });
    return report_finished() || arrived || outbox_.committed() != committed;
}

bool Engine::watch(net::PollSet& events) {
    return !inbox_.is_full() && transport_.watch(events) && !sender_.waits_for_room() &&
           !sender_.has_ready_peer() && disconnects_.done() && loopback_.drain() &&
           !server_.has_waiters();
}

void Engine::drop_cards() {
    if (!busy_)
        for (Peer* peer : peers_.contacted())
            PeerTable::drop_card(*peer);
}

mpisecure_shutdown Engine::try_shutdown(bool stays) {
    mpisecure_shutdown stage = MPISECURE_ARRIVING;
    guarded([&] {
        if (!stays)
            peers_.for_each_foreign([this](Peer& peer) { disconnects_.leave(peer); });
        const bool idle = sender_.idle() && disconnects_.done();
        stage = termination_.step(idle, {outbox_.posted(), inbox_.opened(), stays});
        if (stage == MPISECURE_ENDED && !(idle && sender_.idle()))
            stage = MPISECURE_DRAINING;
        if (stage == MPISECURE_ENDED)
            peers_.stop_fetching();
    });
    return stage;
}

bool Engine::try_suspend() {
    bool suspended = false;
    guarded([&] {
        suspended = sender_.idle() && disconnects_.done();
        if (!suspended)
            return;
        for (Peer* peer : peers_.contacted())
            if (peer->id != card().id() && !disconnects_.try_to_suspend(*peer))
                suspended = false;
    });
    return suspended;
}

// Only once a poll's records have all taken effect, since a peer's last may excuse its loss.
[[gnu::noinline]] void Engine::judge_losses() {
    std::erase_if(losses_, [this](const Loss& loss) {
        const bool foreign = loss.peer.world != card().id().world;
        // The launcher reports a process that has ended, and other worlds are the program's
        // concern.
        if (inbox_.caller() != Caller::program && (foreign || !loss.way_is_dead))
            return false;
        Peer* peer = peers_.find(loss.peer);
        if (peer != nullptr ? !disconnects_.excuse_loss(*peer) : !foreign)
            throw Unreachable(
                concat("lost contact with ", name_of(loss.peer, foreign), ": ", loss.cause));
        return true;
    });
}

} // namespace mpisecure
