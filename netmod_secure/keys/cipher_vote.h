// How the ranks of a world agree on a cipher, with CIPHER=auto. Each vote, and the result, is a
// digest under the job secret. So whoever alters the store can only stop the job.
#pragma once

#include "keys/key_schedule.h"

namespace mpisecure {

class CipherVote {
  public:
    // Both must outlive it.
    CipherVote(const Secret& job_secret, const Placement& placement)
        : job_secret_(job_secret), placement_(placement) {}

    [[nodiscard]] std::string vote(Cipher cipher) const { return vote_of(placement_.rank, cipher); }
    [[nodiscard]] std::string result(Cipher cipher) const;

    // Both throw Malformed unless it is authentic.
    [[nodiscard]] Cipher read_vote(std::uint32_t rank, const std::string& text) const;
    [[nodiscard]] Cipher read_result(const std::string& text) const;

    // A name that only this job can make. A world that has taken less than the best cipher
    // publishes it for the worlds that it spawns.
    [[nodiscard]] std::string name_for_children(Cipher cipher) const;

  private:
    [[nodiscard]] std::string vote_of(std::uint32_t rank, Cipher cipher) const;

    const Secret& job_secret_;
    const Placement& placement_;
};

} // namespace mpisecure
