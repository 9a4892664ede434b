#pragma once

#include "link/loopback.h"
#include "protocol/block_cipher.h"
#include "protocol/receive/inbox.h"
#include "settings/settings.h"

#include <exception>
#include <utility>

namespace mpisecure {

// One process's end of the netmod: it wires the parts together, and polls. The caller serialises
// calls. After any error, every call fails with it again, and nothing more is sent or delivered.
class Engine final : NonCopyable, public Messaging, LinkListener {
  public:
    // The identity's card has the transport's address. Both outlive the engine.
    Engine(const Settings& settings, Provider& provider, Identity& identity, Transport& transport,
           std::size_t ranks_on_host, Upcalls& upcalls);
    virtual ~Engine() = default;

    [[nodiscard]] const Card& card() const { return identity_.card(); }
    [[nodiscard]] bool in_forked_child() const { return identity_.in_forked_child(); }

    [[nodiscard]] Counters counters() const;
    // Rises whenever the cipher runs.
    [[nodiscard]] std::uint64_t records_handled() const {
        return counters_.records_sealed + counters_.records_opened;
    }
    // Empty without Settings::match_profile.
    [[nodiscard]] const SearchLog& posted_searches() const { return posted_searches_; }
    [[nodiscard]] const SearchLog& unexpected_searches() const { return unexpected_searches_; }

    [[nodiscard]] Peer* known_peer(std::uint32_t rank) const { return peers_.find(rank); }
    Peer& peer(std::uint32_t rank) {
        Peer* known = known_peer(rank);
        return known != nullptr ? *known : contact(rank);
    }
    Peer& peer(ConstBytes cross_job_card);
    [[nodiscard]] const Provider& provider_for(ProcessId id) const {
        const Peer* known = peers_.find(id);
        return known != nullptr ? known->sealer.provider() : provider_;
    }
    // It lasts until the next call.
    const Card& card_of(Peer& peer);

    // Sends a small standard message at once if it can, with no operation to wait for.
    // A message that was gathered leaves at the next progress().
    Sent try_send(Peer& to, const Envelope& envelope, const Data& data, Gather gather);

    // Both results are for cancel(), and last until the completion, which may come first.
    SendOp* start_send(Peer& to, const Envelope& envelope, const Payload& payload, bool synchronous,
                       Completion completion);
    // The same, but it only queues a message that is not small, for the next progress.
    SendOp* start_send_later(Peer& to, const Envelope& envelope, const Payload& payload,
                             bool synchronous, Completion completion);
    ReceiveOp* start_receive(const MatchKey& pattern, const Data& data, Completion completion);
    // Before a receive that blocks. Sends what has been gathered.
    void end_bursts();
    // A send to this same process is cancelled at once, unless it has matched.
    void cancel(SendOp& op);
    void cancel(ReceiveOp& op);

    rma::WindowTable& windows() { return windows_; }
    void remove_window(const rma::WindowState& window) {
        server_.forget(window);
        windows_.remove(window);
    }
    bool reads_detached(const rma::WindowState& window) { return server_.reads_detached(window); }
    template <class Work>
    void as_origin(Work work) {
        guarded([&] { work(origin_); });
        report_finished();
    }
    // For an access to another rank's mapped memory. The program needs no lock for it.
    void count_unsealed(std::size_t bytes) {
        bytes_mapped_.store(bytes_mapped_.load(std::memory_order_relaxed) + bytes,
                            std::memory_order_relaxed);
    }

    // It is dropped if the connection to that peer ends first.
    void send_port_frame(Peer& to, const frame::MpiPort& frame);
    const Message* probe(const MatchKey& pattern);
    // Takes the message that a probe would find. It lasts until it is received.
    Message* matched_probe(const MatchKey& pattern);

    void send_to(std::uint32_t rank, const Envelope& envelope, const Payload& payload,
                 SendMode mode, Completion completion) override;
    void send_claim(std::uint32_t rank, const frame::SizeClaim& claim) override;
    [[gnu::noinline]] void catch_up() override { advance(); }
    // Looking first keeps the searches that find nothing out of the matching profile.
    Message* take(const MatchKey& pattern) override {
        return unexpected_.find(pattern) != nullptr ? matched_probe(pattern) : nullptr;
    }
    void receive(Message& matched, const Payload& payload, Completion completion) override;
    std::unique_ptr<ForwardedBlock> make_block(std::size_t plaintext_size,
                                               bool for_this_host) override;
    [[nodiscard]] std::size_t tag_size() const override { return provider_.tag_size(); }
    std::size_t cipher_threads(std::size_t bytes) override {
        return 1 + thread_pool_.helpers_for(bytes);
    }
    void seal(std::span<const BlockToSeal> batch, Secret& chain) override;
    void open(std::span<const BlockToOpen> batch) override;
    Time now() override { return upcalls_.now(); }

    // True if anything happened.
    bool progress();
    [[nodiscard]] bool is_busy() const { return busy_; }
    // Rises whenever a link has had news.
    [[nodiscard]] std::uint64_t link_events() const { return link_events_; }
    // As Transport's.
    bool watch(net::PollSet& events);

    // For the progress thread, which makes its calls between two of these.
    void set_caller(Caller caller) { inbox_.set_caller(caller); }
    bool progress_while_away() { return advance(); }
    void note_progress_thread(bool may_find_core = true) {
        has_progress_thread_ = true;
        if (!may_find_core)
            return;
        limits_.stop_adapting();
        collectives_gather_ = MPISECURE_IN_A_ROW;
    }
    [[nodiscard]] bool has_progress_thread() const { return has_progress_thread_; }
    // The program's next call fails with it.
    void keep_failure(std::exception_ptr failure) {
        failure_ = failure_ ? failure_ : std::move(failure);
    }
    [[nodiscard]] bool has_failed() const { return failure_ != nullptr; }
    // Whether a send has completed that is still in this process. A link's backlog counts once.
    bool take_unsent() { return outbox_.take_backlog() || sender_.has_gathered(); }
    [[nodiscard]] bool has_gathered() const { return sender_.has_gathered(); }
    // Whether an operation is under way that takes more than one small record.
    [[nodiscard]] bool has_transfers() const {
        return sender_.has_unfinished() || receiver_.has_long_ones() || origin_.has_transfers();
    }

    // A send that is streamed on credit is reported no sooner than the next progress. So the
    // program's absence until then shows whether the progress thread could have done the work.
    [[nodiscard]] bool has_unreported_sends() const { return sender_.has_finished(); }

    // Now and then, for the peers that have only sent to us. See PeerTable::card_of.
    void drop_cards();

    // Call between rounds of progress. Unless it stays, this rank will start nothing new. The job
    // has ended once that holds for every rank, and all that they sent has been opened.
    mpisecure_shutdown try_shutdown(bool stays = false);
    // The same, but it waits for no other rank. True once this process may exit, or start anew.
    bool try_suspend();

  private:
    struct Loss {
        ProcessId peer;
        std::string cause;
        bool way_is_dead;
    };

    template <class Work>
    void guarded(Work work);
    [[nodiscard]] bool has_finished() const {
        return sender_.has_finished() || receiver_.has_finished() || origin_.has_finished();
    }
    bool report_finished() {
        if (busy_)
            return false;
        const bool any_send = sender_.has_finished() && sender_.report_finished(inbox_.caller());
        const bool any_access = origin_.has_finished() && origin_.report_finished(inbox_.caller());
        return (receiver_.has_finished() && receiver_.report_finished(inbox_.caller())) ||
               any_send || any_access;
    }
    Peer& contact(std::uint32_t rank);
    SendOp* queue_send(Peer& to, const Envelope& envelope, const Payload& payload, SendMode mode,
                       Completion completion);
    bool copy_to_self(const Envelope& envelope, const Data& data);
    bool advance();
    bool poll();
    bool poll_links();
    void judge_losses();
    void send_while_link_takes(const SendOp& op);

    void record_arrived(const IncomingRecord& record) override { inbox_.take(record); }
    void link_failed(ProcessId id, const std::string& cause) override {
        losses_.push_back({id, cause, false});
    }
    void link_died(ProcessId id, const std::string& cause) override {
        losses_.push_back({id, cause, true});
    }
    void link_changed(ProcessId id, const std::string& name, const std::string& why) override {
        upcalls_.link_changed(id, name, why);
    }
    [[nodiscard]] bool is_full() const override { return inbox_.is_full(); }
    [[nodiscard]] bool has_enough() const override {
        return had_receives_ && counters_.posted.now == 0;
    }
    void stream_damaged(ProcessId id, const char* reason) override { inbox_.refuse(id, reason); }

    Upcalls& upcalls_;
    Provider& provider_;
    Identity& identity_;
    Transport& transport_;
    Loopback loopback_;
    BlockPool block_pool_{kCacheLine};
    Counters counters_;
    SearchLog posted_searches_;
    SearchLog unexpected_searches_;
    PeerTable peers_;
    CipherThreadPool thread_pool_;
    BlockCipher block_cipher_{provider_, thread_pool_, counters_};
    Outbox outbox_;
    EagerLimits limits_;
    Sender sender_;
    Grants grants_;
    UnexpectedMessages unexpected_;
    Receiver receiver_;
    rma::WindowTable windows_;
    rma::Origin origin_{windows_, sender_, receiver_, upcalls_, counters_};
    rma::Server server_{windows_, sender_, receiver_, upcalls_, counters_};
    TerminationDetector termination_;
    Disconnects disconnects_;
    ParallelOpen parallel_open_;
    Inbox inbox_;
    std::vector<Loss> losses_; // that have yet to be judged
    std::atomic<std::uint64_t> bytes_mapped_ = 0;
    std::uint64_t link_events_ = 0;
    Peer* self_ = nullptr; // once it has been contacted
    Gather collectives_gather_ = MPISECURE_ALONE;
    unsigned loops_ = 0;
    std::exception_ptr failure_;
    bool has_progress_thread_ = false;
    bool busy_ = false;
    bool had_receives_ = false; // when the poll began
};

// Does the work, then sends what it queued. Inside a handler, the sending is left
// to the outer call, so that nothing recurses and no link is re-entered.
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

} // namespace mpisecure
