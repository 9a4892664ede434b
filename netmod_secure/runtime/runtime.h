#pragma once

#include "bootstrap/card_exchange.h"
#include "bootstrap/cipher_choice.h"
#include "bootstrap/mpi_port_handshakes.h"
#include "bootstrap/parent_watch.h"
#include "coll/size_check.h"
#include "runtime/background_calls.h"
#include "runtime/profile_file.h"
#include "runtime/progress_thread.h"
#include "runtime/upcalls.h"
#include "runtime/wait_policy.h"

namespace mpisecure {

// The engine of this process, joined to the glue.
class Runtime final : NonCopyable, Upcalls, ProgressThread::Work, WaitPolicy::System {
  public:
    Runtime(const Settings& settings, const Placement& placement);

    Upcalls& upcalls() { return *this; }
    Engine& engine() { return engine_; }
    [[nodiscard]] const Settings& settings() const { return settings_; }
    [[nodiscard]] const Provider& provider() const { return *provider_; }
    EngineLock& lock() { return lock_; }
    ProgressThread& progress_thread() { return thread_; }
    BackgroundCalls& background_calls() { return background_calls_; }
    MpiPorts& ports() { return ports_; }
    MpiPortHandshakes& port_handshakes() { return port_handshakes_; }
    [[nodiscard]] const Identity& identity() const { return *identity_; }
    SizeCheck& size_check() { return size_check_; }

    // What another world needs in order to talk to the peer.
    std::vector<Byte> export_card(Peer& peer) {
        return identity_->export_card(engine_.card_of(peer));
    }
    // From now on, that process can connect to this one.
    Peer& meet(ConstBytes cross_job_card);

    void progress(WaitPolicy::Wait& wait) {
        thread_.note_poll();
        const bool happened = engine_.progress();
        if (++polls_ % kPollsPerLookAtClock == 0) [[unlikely]]
            drop_cards_if_due();
        if (std::exchange(link_events_, engine_.link_events()) != link_events_)
            thread_.note_change();
        const bool was_busy = has_worked() || happened;
        thread_.note_presence(was_busy);
        wait_policy_.after_poll(was_busy, wait);
    }
    // A collective has copied, packed or combined some data.
    void count_work() { ++work_on_data_; }
    [[nodiscard]] bool has_transfers() const override {
        return engine_.has_transfers() || !background_calls_.empty();
    }
    [[nodiscard]] bool leaves_work() const {
        return has_transfers() || engine_.has_unreported_sends();
    }
    // Once another process may send to this one, and PMI is free.
    void start_progress_thread();
    // `thread` is any address that is its own.
    void note_poll_by(const void* thread) {
        others_poll_ |= std::exchange(latest_poller_, thread) != thread;
    }
    // Once every rank has published its card.
    void check_agreement();
    // For a start that waits for no other rank, and so cannot tell whether all share memory.
    void listen_on_one_host();
    // Whether that rank has published its card. Fails if its settings differ from ours.
    bool has_started(std::uint32_t rank) const;
    void close_ports();
    void suspend();
    void resume();
    void stop();
    // Before reporting a lost peer. If that has crashed or aborted, the launcher's report is the
    // better one, and it ends this process meanwhile.
    void wait_for_launcher() const;

  private:
    static constexpr unsigned kPollsPerLookAtClock = 64;
    static constexpr std::chrono::seconds kCardsKeptFor{10};

    [[nodiscard]] bool is_crowded() const { return ranks_per_core_ > 1; }
    void listen_if_needed();
    void drop_cards_if_due();
    void report() const;
    std::optional<Bytes> stage_for(ConstBytes packed);
    // Since the last such question. A collective's own work shows in no poll.
    bool has_worked() {
        const std::uint64_t work = engine_.records_handled() + work_on_data_;
        return std::exchange(work_seen_, work) != work;
    }

    bool work_while_away() noexcept override;
    bool watch_while_away(net::PollSet& events) noexcept override;

    Time now() override { return std::chrono::steady_clock::now(); }
    bool yield() override;
    bool has_lost_core() override;
    void sleep(std::chrono::nanoseconds most) override;

    std::vector<Byte> fetch_card(std::uint32_t rank) override;
    void connected(ProcessId peer, const std::string& link, Protection protection) override;
    void link_changed(ProcessId peer, const std::string& link, const std::string& why) override {
        connected(peer, why.empty() ? link : concat(link, ", because ", why), Protection::sealed);
    }
    std::unique_ptr<Provider> make_provider() override;
    bool is_connected_to(Peer& peer) override;
    std::size_t pack(void* layout, std::size_t offset, Bytes output) override;
    std::size_t unpack(void* layout, std::size_t offset, ConstBytes input) override;
    void release(void* layout) override;
    std::span<const mpisecure_run> next_runs(void* layout) override;
    void release_runs(void* layout) override { mpisecure_upcall_release_runs(layout); }
    std::size_t element_size(const mpisecure_effect& effect) override {
        return mpisecure_upcall_element_size(&effect);
    }
    void combine(const mpisecure_effect& effect, const Byte* operand, Bytes elements) override {
        mpisecure_upcall_accumulate(&effect, operand, elements.data(), elements.size());
    }
    void size_claim_arrived(const SizeClaim& claim) override { size_check_.on_claim(claim); }
    void port_frame_arrived(Peer& from, const frame::MpiPort& frame) override {
        port_handshakes_.on_frame(from, frame);
    }

    Settings settings_;
    Deadline next_card_drop_ = deadline_in(kCardsKeptFor);
    unsigned polls_ = 0;
    std::uint64_t link_events_ = 0;
    std::uint64_t work_on_data_ = 0;
    std::uint64_t work_seen_ = 0;
    long context_switches_ = 0;
    std::size_t ranks_per_core_; // rounded up
    const void* latest_poller_ = nullptr;
    bool others_poll_ = false;
    bool suspended_ = false;
    std::optional<ParentWatch> parent_watch_;
    Credentials credentials_; // until the identity has them
    CipherChoice cipher_;
    std::unique_ptr<Provider> provider_;
    bool on_one_host_;
    bool may_warn_of_tcp_ = true;
    CardExchange cards_;
    std::optional<Identity> identity_; // made after the transports, and outlives them
    TransportSet transports_;
    Engine engine_;
    MpiPorts ports_{settings_, engine_, *identity_, transports_, cipher_.name_for_children};
    MpiPortHandshakes port_handshakes_{engine_, ports_};
    SizeCheck size_check_{engine_.card().id().rank};
    WaitPolicy wait_policy_{*this, static_cast<int>(ranks_per_core_)};
    std::optional<ProfileFile> profile_;
    alignas(kCacheLine) std::array<Byte, 16 * kKiB> stage_{};
    net::PollSet sleep_events_;
    BackgroundCalls background_calls_;
    EngineLock lock_;
    ProgressThread thread_{lock_, *this, !is_crowded()};
};

} // namespace mpisecure
