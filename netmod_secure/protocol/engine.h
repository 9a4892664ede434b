#pragma once

#include "channel/shared_blocks.h"
#include "protocol/inbox.h"
#include "protocol/watchdog.h"
#include "settings/settings.h"

#include <exception>

namespace mpisecure {

// One process's end of the netmod. The caller serialises calls. After any error,
// every call fails with it again, and nothing more is sent or delivered.
class Engine final : NonCopyable, Fabric::Listener {
  public:
    Engine(const Settings& settings, Provider& provider, Credentials credentials,
           const Placement& placement, Host& host);
    // The fabric goes first, because it may still touch the outbox's buffers. No helper
    // is at work between calls.
    ~Engine() { fabric_.reset(); }

    [[nodiscard]] const Card& card() const { return identity_.card(); }
    Identity& identity() { return identity_; }
    [[nodiscard]] std::vector<std::string> transports() const { return fabric_->transports(); }
    [[nodiscard]] bool in_forked_child() const { return identity_.in_forked_child(); }

    [[nodiscard]] const Counters& counters() const { return counters_; }
    // Empty without Settings::match_profile.
    [[nodiscard]] const SearchLog& posted_searches() const { return posted_searches_; }
    [[nodiscard]] const SearchLog& unexpected_searches() const { return unexpected_searches_; }

    // What another world needs in order to talk to the peer.
    std::vector<Byte> export_card(Peer& peer);
    Peer& peer(std::uint32_t rank) {
        Peer* known = peers_.find(rank);
        return known != nullptr ? *known : contact(rank);
    }
    Peer& peer(ConstBytes cross_job_card);

    // Null if the send has finished. Otherwise the caller sets its cookie, for
    // Host::sent, before it next calls the engine.
    SendOp* send(Peer& to, const Envelope& envelope, const Data& data, bool synchronous);
    // Active messages to one peer arrive in order. The cookie may be null.
    void send_active(Peer& to, std::uint16_t handler, ConstBytes header, const Data& data,
                     void* cookie);

    // The result is for cancel(), and lasts until Host::received, which may come first.
    ReceiveOp* receive(const MatchKey& pattern, const Data& data, void* cookie);
    void receive(UnexpectedMessage& matched, const Data& data, void* cookie);
    const UnexpectedMessage* probe(const MatchKey& pattern);
    UnexpectedMessage* matched_probe(const MatchKey& pattern);

    // For collectives. Each transfer raises `pending`, and lowers it again once it has finished.
    // With a forwarded block, a receive takes that and no bytes, and the message must be an RTS of
    // its size.
    static void watch(SendOp* unfinished, unsigned& pending) {
        if (unfinished != nullptr)
            ++*(unfinished->pending = &pending);
    }
    void send(Peer& to, const Envelope& envelope, const ForwardedBlock& forwarded,
              unsigned& pending);
    void receive(UnexpectedMessage& matched, Bytes bytes, ForwardedBlock* forwarded,
                 unsigned& pending);
    BlockPool& block_pool() { return block_pool_; }
    SharedBlocks& shared_blocks() { return shared_blocks_; }
    void seal(ForwardedBlock& forwarded, Secret& chain, const BlockLabel& label,
              ConstBytes plaintext);
    void open(const ForwardedBlock& forwarded, const BlockLabel& label, Bytes plaintext,
              ConstBytes in_shared_block, std::uint32_t sender);
    Host::Time now() { return host_.now(); }

    void cancel(SendOp& op);
    void cancel(ReceiveOp& op);

    // True if anything happened. Does nothing inside an active message's handler.
    bool progress();
    // The same, inside a call that only starts something.
    bool advance();
    [[nodiscard]] bool in_handler() const { return busy_; }
    // Fails if a link is dead or a record is lost. See Watchdog for how often.
    void check_peers();

    // Call between rounds of progress, when this rank will start nothing new. True once
    // every rank has done so, and all that they sent has been opened.
    bool try_shutdown();

  private:
    template <class Work>
    void guarded(Work work);
    bool report_finished() {
        if (busy_ || !(sender_.has_finished() || receiver_.has_finished()))
            return false;
        if (sender_.has_finished())
            sender_.report_finished();
        receiver_.report_finished();
        return true;
    }
    Peer& contact(std::uint32_t rank);
    bool poll();
    SendOp& send_long(Peer& to, const Envelope& envelope, const Data& data);

    void record_arrived(ConstBytes record, Protection protection) override;
    void record_left(Fabric::Ticket& ticket, const char* failure) override;
    void link_failed(void* owner, const std::string& cause) override;

    Host& host_;
    Provider& provider_;
    BlockPool block_pool_{64};
    SharedBlocks shared_blocks_;
    Counters counters_;
    SearchLog posted_searches_;
    SearchLog unexpected_searches_;
    std::unique_ptr<Fabric> fabric_;
    Identity identity_;
    PeerTable peers_;
    KeystreamPrefetch prefetch_;
    CipherThreadPool thread_pool_;
    Outbox outbox_;
    EagerLimits limits_;
    Sender sender_;
    Grants grants_;
    UnexpectedMessages unexpected_;
    Receiver receiver_;
    TerminationDetector termination_;
    Disconnects disconnects_;
    ParallelOpen parallel_open_;
    Inbox inbox_;
    Watchdog watchdog_;
    std::exception_ptr failure_;
    bool busy_ = false;
};

} // namespace mpisecure
