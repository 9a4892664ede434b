#include "runtime/runtime.h"

#include "audit/rank_audit.h"
#include "bootstrap/credentials.h"
#include "crypto/providers.h"
#include "keys/card_store.h"
#include "keys/key_file.h"
#include "net/liveness.h"

#include <future>

namespace mpisecure {
namespace {

std::string shared_settings_key(std::uint32_t rank) {
    return concat("secure-settings-", rank);
}

void warn(const std::string& text) {
    mpisecure_upcall_note(concat("warning: ", text).c_str());
}

// The rank that gets the name first speaks for all. Without a name service, each does.
void warn_once_in_job(const std::string& text) {
    const char* name = "secure-warned-of-tcp";
    auto taken = [name] {
        StoredValue value{};
        return mpisecure_upcall_look_up(name, value.data(), value.size());
    };
    if (!text.empty() && !taken() && (mpisecure_upcall_publish(name, "yes") || !taken()))
        warn(text);
}

} // namespace

Runtime::Runtime(const Settings& settings, const Placement& placement)
    : settings_(settings),
      ranks_per_core_(1 + (placement.ranks_on_host - 1) /
                              static_cast<std::size_t>(sysconf(_SC_NPROCESSORS_ONLN))),
      credentials_(claim_credentials(placement, settings, parent_watch_)),
      cipher_(choose_cipher(settings, credentials_.job_secret, placement)),
      provider_(choose_provider(settings.provider, cipher_.cipher)),
      on_one_host_(placement.ranks_on_host == placement.size), cards_(placement),
      transports_(settings, placement),
      engine_(settings, *provider_,
              identity_.emplace(std::move(credentials_), placement,
                                OwnCipher(provider_->cipher(), settings.cipher_is_auto),
                                transports_.address()),
              transports_, placement.ranks_on_host, *this) {
    begin_audit(settings, placement, *identity_, transports_.devices());
    if (settings.only_ucx && placement.rank == 0)
        warn(std::string(kOnlyUcxWarning));
    if (settings.verbose)
        for (const std::string& problem : transports_.problems())
            mpisecure_upcall_note(problem.c_str());
    if (!on_one_host_ && !transports_.tcp_is_in_reserve())
        transports_.listen(false);
    if (!settings.match_profile.empty())
        profile_.emplace(with_home_expanded(settings.match_profile), engine_.card().id());
    // The settings come last, so whoever finds them can fetch the card.
    if (placement.size > 1 && !(cards_.publish(engine_.card()) &&
                                mpisecure_upcall_put(shared_settings_key(placement.rank).c_str(),
                                                     settings.shared.c_str())))
        fail("the process manager refused this rank's card");
}

// Each rank compares its secret, cipher, version and shared settings with its parent's in a tree,
// which finds any mismatch in the job. Otherwise it would show only at first contact, or hang.
void Runtime::check_agreement() {
    cards_.join_cache();
    if (on_one_host_ && engine_.card().world_size() > 1)
        listen_if_needed();
    if (engine_.card().world_size() > 1)
        start_progress_thread();
    const std::uint32_t rank = engine_.card().id().rank;
    if (rank == 0)
        return;
    const std::uint32_t parent = TerminationDetector::parent_of(rank);
    engine_.peer(parent);
    if (!has_started(parent))
        fail("the process manager has lost the settings of rank ", parent);
}

bool Runtime::has_started(std::uint32_t rank) const {
    StoredValue theirs{};
    if (!mpisecure_upcall_get(rank, shared_settings_key(rank).c_str(), theirs.data(),
                              theirs.size()))
        return false;
    if (settings_.shared != theirs.data())
        fail("ranks ", rank, " and ", engine_.card().id().rank,
             " differ in a setting that all must share. This one has ", settings_.shared);
    return true;
}

void Runtime::listen_on_one_host() {
    if (on_one_host_)
        transports_.listen(false);
    start_progress_thread();
}

// The ranks of one host usually share memory, and then none listens. But containers or UCX_TLS
// may keep some apart. Rank 0 looks at every card, and tells the others.
void Runtime::listen_if_needed() {
    const std::string key = "secure-needs-tcp";
    bool told = true;
    if (engine_.card().id().rank == 0) {
        std::vector<std::vector<Byte>> addresses;
        for (std::uint32_t rank = 1; rank < engine_.card().world_size(); ++rank) {
            try {
                const Card card = identity_->verify(fetch_card(rank));
                addresses.emplace_back(card.address().begin(), card.address().end());
            } catch (const Malformed&) {
                engine_.peer(rank); // which fails, and says why
            }
        }
        told = mpisecure_upcall_put(key.c_str(),
                                    transports_.any_pair_needs_tcp(addresses) ? "yes" : "no");
    }
    StoredValue answer{};
    if (!told || !mpisecure_upcall_barrier() ||
        !mpisecure_upcall_get(0, key.c_str(), answer.data(), answer.size()))
        fail("the process manager failed in MPI_Init");
    if (std::string_view(answer.data()) != "no")
        transports_.listen(false);
}

Peer& Runtime::meet(ConstBytes cross_job_card) {
    Peer& peer = engine_.peer(cross_job_card);
    if (peer.foreign && transports_.kind_for(engine_.card_of(peer).address()) == TransportSet::tcp)
        transports_.listen(engine_.card_of(peer).of_another_job());
    if (peer.foreign)
        start_progress_thread();
    return peer;
}

[[gnu::noinline]] void Runtime::wait_for_launcher() const {
    ParentWatch::tell_of_lost_peer();
    std::this_thread::sleep_for(liveness::time_for_launcher(settings_.timeout));
}

[[gnu::noinline]] void Runtime::drop_cards_if_due() {
    if (std::chrono::steady_clock::now() < next_card_drop_)
        return;
    next_card_drop_ = deadline_in(kCardsKeptFor);
    engine_.drop_cards();
}

void Runtime::close_ports() {
    ports_.close_all();
    port_handshakes_.refuse_closed();
}

void Runtime::suspend() {
    close_ports();
    for (WaitPolicy::Wait wait; !engine_.try_suspend();)
        progress(wait);
    suspended_ = true;
    report();
    if (parent_watch_)
        parent_watch_->arm(false);
    audit_suspension(true);
}

void Runtime::resume() {
    suspended_ = false;
    audit_suspension(false);
    if (parent_watch_)
        checked(parent_watch_->arm(true));
}

// The last records of termination detection may still need their senders, as for a
// retransmission. So every rank keeps polling until all have finished it, and none closes its
// links until all have stopped polling.
void Runtime::stop() {
    thread_.stop();
    close_ports();
    for (WaitPolicy::Wait wait; engine_.try_shutdown() != MPISECURE_ENDED;)
        progress(wait);
    report();
    may_warn_of_tcp_ = false; // the process manager is about to be busy with the barrier
    if (engine_.card().world_size() == 1)
        return;
    // It is deferred only if the system refuses a thread.
    auto through = std::async(std::launch::async | std::launch::deferred, mpisecure_upcall_barrier);
    while (through.wait_for(std::chrono::microseconds(100)) == std::future_status::timeout)
        engine_.progress();
    if (!through.get() || !mpisecure_upcall_barrier())
        fail("the process manager's barrier failed in MPI_Finalize");
}

void Runtime::report() const {
    if (settings_.summary) {
        std::string line = "summary:";
        for (const CounterDefinition& counter : counter_definitions())
            line += concat(" ", std::strchr(counter.name, '_') + 1, "=",
                           counter.read(engine_.counters()));
        mpisecure_upcall_note(line.c_str());
    }
    try {
        if (profile_)
            profile_->write(engine_.posted_searches(), engine_.unexpected_searches());
    } catch (const Error& error) {
        mpisecure_upcall_note(error.what()); // the job's own work is done, and stays so
    }
}

std::vector<Byte> Runtime::fetch_card(std::uint32_t rank) {
    return cards_.fetch(rank);
}

void Runtime::connected(ProcessId peer, const std::string& link, Protection protection) {
    audit_link(link.substr(0, link.find(", because ")));
    if (link.starts_with("tcp/") && !link.ends_with("(UCX)") &&
        std::exchange(may_warn_of_tcp_, false))
        warn_once_in_job(transports_.tcp_fallback_warning(peer));
    if (!settings_.verbose)
        return;
    const Provider& provider = engine_.provider_for(peer);
    const std::string how =
        protection == Protection::clear
            ? "unsealed"
            : concat("with ", name_of(provider.cipher()), " (", library_names(provider), ")");
    mpisecure_upcall_note(concat("sending to rank ", peer.rank, " ", how, " over ", link).c_str());
}

std::unique_ptr<Provider> Runtime::make_provider() {
    return choose_provider(provider_->for_long_texts().name(), provider_->cipher());
}

bool Runtime::is_connected_to(Peer& peer) {
    return mpisecure_upcall_is_connected_to(reinterpret_cast<mpisecure_peer*>(&peer));
}

// A payload that follows its frame is seldom aligned, and MPICH then calls memcpy for each element
// of a vector. A copy of the whole costs far less.
std::optional<Bytes> Runtime::stage_for(ConstBytes packed) {
    if (reinterpret_cast<std::uintptr_t>(packed.data()) % sizeof(std::uint64_t) == 0 ||
        packed.size() > stage_.size())
        return std::nullopt;
    return Bytes(stage_).first(packed.size());
}

std::size_t Runtime::pack(void* layout, std::size_t offset, Bytes output) {
    const Bytes room = stage_for(output).value_or(output);
    const std::size_t size = mpisecure_upcall_pack(layout, offset, room.data(), room.size());
    if (room.data() != output.data())
        copy_bytes(room.first(size), output.data());
    return size;
}

std::size_t Runtime::unpack(void* layout, std::size_t offset, ConstBytes input) {
    if (const auto stage = stage_for(input)) {
        copy_bytes(input, stage->data());
        input = *stage;
    }
    return mpisecure_upcall_unpack(layout, offset, input.data(), input.size());
}

void Runtime::release(void* layout) {
    mpisecure_upcall_release(layout);
}

std::span<const mpisecure_run> Runtime::next_runs(void* layout) {
    const mpisecure_run* first = nullptr;
    const std::size_t count = mpisecure_upcall_next_runs(layout, &first);
    return {first, count};
}

} // namespace mpisecure
