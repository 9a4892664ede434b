// How ranks agree on a job secret when no mpiexec of ours has given them one. Rank 0 makes an
// announcement, which the others get through PMI. See doc/protocol.md.
#pragma once

#include "keys/key_schedule.h"
#include "keys/munge.h"

namespace mpisecure {

// MUNGE, if this host's jobs take their secret from it; else nothing, and the reason. They do
// inside a Slurm allocation, unless the setting KEY_FILE names a file that exists.
std::optional<Munge> munge_for_job(const std::string& key_file_setting, std::string& why_not);

class SecretExchange {
  public:
    static constexpr std::size_t kLongestAnnouncement = 640;

    // Each rank chooses between MUNGE and the key file for itself, so that PMI cannot steer it.
    SecretExchange(const Placement& placement, const std::string& key_file_setting);

    [[nodiscard]] SecretSource source() const {
        return munge_ ? SecretSource::munge : SecretSource::key_file;
    }

    // In rank 0. Nobody else can learn the secret from it.
    [[nodiscard]] std::string announce() const;
    // In every rank. Fails with the cause.
    [[nodiscard]] Secret accept(std::string_view announcement) const;

  private:
    [[nodiscard]] Secret from_key_file(std::string_view nonce_text) const;

    std::string job_;
    std::string why_no_munge_;
    std::optional<Munge> munge_;
    std::optional<Secret> user_key_;
};

} // namespace mpisecure
