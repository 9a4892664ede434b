#include "api/credentials.h"

#include "api/host.h"
#include "api/singleton.h"
#include "crypto/traces.h"
#include "keys/job_secret.h"
#include "keys/key_file.h"
#include "keys/scheduler.h"

namespace mpisecure {

namespace {

struct TakenOffer {
    Descriptor socket;
    Secret secret;
};

// A proxy offers the secret once, and every start of MPI in this process needs it.
const TakenOffer* taken_offer() {
    static const TakenOffer* const taken = []() -> TakenOffer* {
        Descriptor offer = find_offered_secret();
        if (!offer)
            return nullptr;
        checked(fcntl(offer.get(), F_SETFD, FD_CLOEXEC));
        Secret secret = read_job_secret(offer.get(), {});
        return new TakenOffer{std::move(offer), std::move(secret)};
    }();
    return taken;
}

Secret copy_of(const Secret& secret) {
    Secret copy;
    copy_bytes(secret.view(), copy.writable().data());
    wipe_traces(kCipherStack);
    return copy;
}

} // namespace

Credentials claim_credentials(const Placement& placement, const std::string& key_file_setting,
                              std::optional<ParentWatch>& parent_watch) {
    auto read_user_key = [=] { return read_key_file(key_file_path(key_file_setting)); };
    if (const TakenOffer* offer = taken_offer()) {
        Secret secret = copy_of(offer->secret);
        parent_watch.emplace(Descriptor(checked(fcntl(offer->socket.get(), F_DUPFD_CLOEXEC, 0))));
        return {std::move(secret), read_user_key, SecretSource::launcher};
    }
    // Under mpiexec, Slurm's variables describe the proxies.
    const bool under_mpiexec = std::getenv(kSecretVariable) != nullptr;
    if (placement.size == 1) {
        if (!under_mpiexec && srun_started_several())
            mpisecure_host_note(
                "each of srun's tasks is a job of one rank. For one job, use srun --mpi=pmi2");
        return {singleton_secret(), read_user_key};
    }
    if (!under_mpiexec && started_by_srun())
        return {step_secret(read_user_key(), placement), read_user_key, SecretSource::key_file};
    fail("this job has ", placement.size,
         " ranks but no job secret, and nothing is sent in clear. Start it with "
         "mpich-secure's mpiexec (module load mpich-secure), or with srun --mpi=pmi2. A script "
         "between mpiexec and the program must keep the variable ",
         kSecretVariable, " and leave the descriptor that it names open");
}

} // namespace mpisecure
