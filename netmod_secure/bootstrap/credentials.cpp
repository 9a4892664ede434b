#include "bootstrap/credentials.h"

#include "bootstrap/lone_process.h"
#include "bootstrap/singleton.h"
#include "bootstrap/upcalls.h"
#include "keys/job_secret.h"
#include "keys/key_file.h"
#include "keys/scheduler.h"
#include "keys/secret_exchange.h"

namespace mpisecure {

namespace {

struct TakenOffer {
    Descriptor socket;
    Secret secret;
    SecretSource source;
};

// A proxy offers the secret once, and every start of MPI in this process needs it.
const TakenOffer* taken_offer() {
    static const TakenOffer* const taken = []() -> TakenOffer* {
        Descriptor offer = find_offered_secret();
        if (!offer)
            return nullptr;
        checked(fcntl(offer.get(), F_SETFD, FD_CLOEXEC));
        Secret secret = read_job_secret(offer.get(), {});
        const SecretSource source = read_secret_source(offer.get());
        return new TakenOffer{std::move(offer), std::move(secret), source};
    }();
    return taken;
}

void meet_other_ranks() {
    if (!mpisecure_upcall_barrier())
        fail("the process manager's barrier failed");
}

// The first barrier keeps a credential from expiring while a rank has yet to call MPI_Init.
Secret exchange_secret(SecretExchange& exchange, std::uint32_t rank) {
    constexpr const char* kAnnouncementKey = "secure-secret";
    meet_other_ranks();
    if (rank == 0) {
        const std::string announcement = exchange.announce();
        if (!mpisecure_upcall_put(kAnnouncementKey, announcement.c_str()))
            fail("the process manager refused the announcement of the job secret");
        meet_other_ranks();
        return exchange.accept(announcement);
    }
    meet_other_ranks();
    std::array<char, SecretExchange::kLongestAnnouncement + 1> announcement{};
    if (!mpisecure_upcall_get(0, kAnnouncementKey, announcement.data(), announcement.size() - 1))
        fail("rank 0 has announced no job secret. Start every rank in the same way");
    return exchange.accept(announcement.data());
}

} // namespace

Credentials claim_credentials(const Placement& placement, const Settings& settings,
                              std::optional<ParentWatch>& parent_watch) {
    if (placement.size == 1 && !settings.task_farm)
        refuse_job_that_fell_apart();
    auto read_user_key = [setting = settings.key_file] { return read_key_file(setting); };
    if (const TakenOffer* offer = taken_offer()) {
        parent_watch.emplace(Descriptor(checked(fcntl(offer->socket.get(), F_DUPFD_CLOEXEC, 0))));
        return {offer->secret.copy(), read_user_key, offer->source};
    }
    if (placement.size == 1)
        return {singleton_secret(), read_user_key, SecretSource::random};
    if (std::getenv(kSecretVariable) != nullptr)
        fail("this job has ", placement.size,
             " ranks but no job secret, and nothing is sent in clear. mpich-secure's mpiexec gives "
             "it to each rank once, so a rank's script can run only one MPI program");
    SecretExchange exchange(placement, settings.key_file);
    if (placement.rank == 0 && placement.ranks_on_host < placement.size && !started_by_srun())
        mpisecure_upcall_note(
            "warning: MPI messages are sealed, but this launcher is not "
            "mpich-secure's, and may send the job's environment, input and output "
            "in clear");
    return {exchange_secret(exchange, placement.rank), read_user_key, exchange.source()};
}

} // namespace mpisecure
