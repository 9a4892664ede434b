#include "protocol/engine.h"

#include <utility>

namespace mpisecure {
namespace {

// Time for a receiver that is polling to open a few records.
constexpr std::chrono::microseconds kWaitForRoom(500);

MatchOptions matching(const Settings& settings, SearchLog& log) {
    return {settings.match_capacity, settings.match_profile.empty() ? nullptr : &log};
}

} // namespace

Engine::Engine(const Settings& settings, Provider& provider, Credentials credentials,
               const Placement& placement, Host& host)
    : host_(host), provider_(provider),
      fabric_(std::make_unique<Fabric>(
          static_cast<Listener&>(*this),
          FabricOptions{placement.size, settings.timeout, settings.scope, settings.transport})),
      identity_(std::move(credentials), placement, provider.cipher(), fabric_->address()),
      peers_(identity_, provider, {settings.rekey_bytes, settings.rekey_records}, host, counters_),
      thread_pool_(
          provider, [&host] { return host.make_provider(); }, settings.helper_threads,
          placement.ranks_on_host),
      outbox_(*fabric_, host, identity_, peers_, prefetch_, thread_pool_, counters_,
              settings.record_size),
      limits_(settings.eager_limit, host, counters_), sender_(outbox_, host, limits_, counters_),
      grants_(settings.eager_memory, sender_, counters_),
      unexpected_(settings.unexpected_memory, settings.unexpected_messages,
                  matching(settings, unexpected_searches_), counters_),
      receiver_(unexpected_, sender_, grants_, host, matching(settings, posted_searches_),
                counters_),
      termination_(outbox_, peers_, placement.rank, placement.size), disconnects_(outbox_, host),
      parallel_open_(*fabric_, thread_pool_),
      inbox_(peers_, {sender_, receiver_, limits_, grants_, termination_, disconnects_},
             parallel_open_, prefetch_, counters_, placement.rank),
      watchdog_(outbox_, peers_, host, placement.rank) {}

// Does the work, then sends what it queued. Inside a handler, the sending is left
// to the outer call, so that nothing recurses and UCX is not re-entered.
template <class Work>
void Engine::guarded(Work work) {
    if (failure_) [[unlikely]]
        std::rethrow_exception(failure_);
    if (in_forked_child()) [[unlikely]]
        fail("a forked child called MPI; it has no keys, and has sent nothing");
    try {
        const bool nested = std::exchange(busy_, true);
        work();
        if (!nested && sender_.has_ready_peer())
            sender_.flush();
        busy_ = nested;
    } catch (...) {
        failure_ = std::current_exception();
        thread_pool_.wait_for_all();
        throw;
    }
}

Peer& Engine::contact(std::uint32_t rank) {
    Peer* found = nullptr;
    guarded([&] { found = &peers_.of_rank(rank); });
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

std::vector<Byte> Engine::export_card(Peer& peer) {
    std::vector<Byte> cross_job_card;
    guarded([&] { cross_job_card = identity_.export_card(peers_.card_of(peer)); });
    return cross_job_card;
}

SendOp* Engine::send(Peer& to, const Envelope& envelope, const Data& data, bool synchronous) {
    SendOp* op = nullptr;
    const bool may_post = !busy_ && !synchronous;
    guarded([&] {
        if (may_post && to.limit_request.granted && limits_.needs_grant(data.size))
            op = &send_long(to, envelope, data);
        else if (!may_post || !sender_.send_at_once(to, envelope, data, op))
            op = &sender_.queue_message(to, envelope, data, synchronous);
    });
    limits_.note_leaving();
    if (op == nullptr || op->state != SendOp::State::finished)
        return op;
    sender_.dispose(*op);
    return nullptr;
}

// Data still queued when this call returns is sent only during the next MPI call. So this goes
// on while the transport takes more, and reports nothing: the operation has no cookie yet.
SendOp& Engine::send_long(Peer& to, const Envelope& envelope, const Data& data) {
    if (!limits_.has_grant(to, data.size))
        poll(); // for a renewal
    const bool first_in_line = to.queued == 0 && to.descriptors.empty();
    SendOp& op = sender_.queue_message(to, envelope, data, false);
    std::pair<std::size_t, std::size_t> seen;
    for (Host::Time moved_at = host_.now(); first_in_line; poll()) {
        sender_.flush();
        if (op.state != SendOp::State::streaming && op.state != SendOp::State::sealed)
            break;
        if (const std::pair now(op.offset, to.departing_cost); std::exchange(seen, now) != now)
            moved_at = host_.now();
        else if (host_.now() - moved_at > kWaitForRoom)
            break;
    }
    return op;
}

void Engine::send_active(Peer& to, std::uint16_t handler, ConstBytes header, const Data& data,
                         void* cookie) {
    guarded([&] { sender_.queue_active(to, handler, header, data, cookie); });
}

ReceiveOp* Engine::receive(const MatchKey& pattern, const Data& data, void* cookie) {
    ReceiveOp* op = nullptr;
    guarded([&] { op = &receiver_.receive(pattern, data, cookie); });
    report_finished();
    return op;
}

void Engine::receive(UnexpectedMessage& matched, const Data& data, void* cookie) {
    guarded([&] { receiver_.receive(matched, data, cookie); });
    report_finished();
}

void Engine::send(Peer& to, const Envelope& envelope, const ForwardedBlock& forwarded,
                  unsigned& pending) {
    guarded([&] {
        SendOp& op =
            sender_.queue_message(to, envelope, {nullptr, forwarded.size(), nullptr}, true);
        op.forwarded = &forwarded;
        watch(&op, pending);
    });
}

void Engine::receive(UnexpectedMessage& matched, Bytes bytes, ForwardedBlock* forwarded,
                     unsigned& pending) {
    guarded([&] {
        const Data data{bytes.data(), forwarded != nullptr ? forwarded->size() : bytes.size(),
                        nullptr};
        ReceiveOp& op = receiver_.receive(matched, data, nullptr);
        op.forwarded = forwarded;
        ++*(op.pending = &pending);
    });
    report_finished();
}

void Engine::seal(ForwardedBlock& forwarded, Secret& chain, const BlockLabel& label,
                  ConstBytes plaintext) {
    guarded([&] { forwarded.seal(provider_, chain, label, plaintext); });
    counters_.bytes_sealed += plaintext.size();
    ++counters_.records_sealed;
}

void Engine::open(const ForwardedBlock& forwarded, const BlockLabel& label, Bytes plaintext,
                  ConstBytes in_shared_block, std::uint32_t sender) {
    guarded([&] {
        if (!forwarded.open(provider_, label, plaintext, in_shared_block))
            fail("authentication failed for a collective's block that came from rank ", sender,
                 " to rank ", card().id().rank,
                 ". The network, or something on it, has damaged or forged traffic, on that hop "
                 "or an earlier one");
    });
    counters_.bytes_opened += plaintext.size();
    ++counters_.records_opened;
}

const UnexpectedMessage* Engine::probe(const MatchKey& pattern) {
    const UnexpectedMessage* message = nullptr;
    guarded([&] { message = unexpected_.find(pattern); });
    return message;
}

UnexpectedMessage* Engine::matched_probe(const MatchKey& pattern) {
    UnexpectedMessage* message = nullptr;
    guarded([&] { message = unexpected_.matched_probe(pattern); });
    return message;
}

void Engine::cancel(SendOp& op) {
    guarded([&] { sender_.cancel(op); });
    report_finished();
}

void Engine::cancel(ReceiveOp& op) {
    guarded([&] { receiver_.cancel(op); });
    report_finished();
}

bool Engine::poll() {
    const bool happened = fabric_->progress();
    if (!parallel_open_.empty()) {
        for (std::size_t polls = 0;
             polls < CipherThreadPool::kMostTasks && parallel_open_.hungry() && fabric_->progress();
             ++polls) {
        }
        inbox_.settle();
    }
    return happened;
}

bool Engine::progress() {
    limits_.note_return([this](Peer& peer, frame::LimitRequest limit_request) {
        sender_.queue_control(peer, limit_request);
    });
    return advance();
}

bool Engine::advance() {
    if (busy_ && !failure_)
        return false;
    bool happened = false;
    guarded([&] {
        happened = poll() || sender_.has_ready_peer();
        if (!happened)
            prefetch_.step();
        if (!disconnects_.done()) [[unlikely]]
            disconnects_.step();
    });
    return report_finished() || happened;
}

void Engine::check_peers() {
    if (busy_)
        return;
    guarded([&] {
        fabric_->check_links();
        watchdog_.make_round();
    });
}

bool Engine::try_shutdown() {
    bool finished = false;
    guarded([&] {
        peers_.for_each_foreign([this](Peer& peer) { disconnects_.disconnect_from(peer); });
        const bool idle = sender_.idle() && disconnects_.done();
        finished =
            termination_.step(idle, {outbox_.posted(), inbox_.opened()}) && idle && outbox_.idle();
        if (finished)
            peers_.stop_fetching();
    });
    return finished;
}

void Engine::record_arrived(ConstBytes record, Protection protection) {
    inbox_.take(record, protection);
}

void Engine::record_left(Fabric::Ticket& ticket, const char* failure) {
    Peer& peer = outbox_.reclaim(ticket);
    if (failure != nullptr)
        link_failed(&peer, failure);
    sender_.on_record_left(peer);
}

void Engine::link_failed(void* owner, const std::string& cause) {
    auto& peer = *static_cast<Peer*>(owner);
    if (!disconnects_.excuse_loss(peer))
        throw Unreachable(concat("lost contact with ", name_of(peer), ": ", cause));
}

} // namespace mpisecure
