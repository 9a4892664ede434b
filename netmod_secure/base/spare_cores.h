// How many of the cores that this thread may run on have been idle of late. That allows
// for binding, other ranks, the program's own threads and other jobs alike.
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <map>

namespace mpisecure {

using Seconds = std::chrono::duration<double>;

// In cores, averaged over some time.
struct CoreUse {
    double allowed = 0;
    double idle = 0;
    double helpers = 0; // what our own helpers took
    double quota = 0;   // of the control group; zero for none
};

// Idle cores are shared with the host's other ranks, as far as busy ones may be theirs.
std::size_t spare_share(const CoreUse& use, std::size_t ranks_on_host);

// From the text of /proc/stat: each core's idle time so far, in clock ticks.
std::map<std::size_t, std::uint64_t> read_idle_ticks(std::istream& stat);

class SpareCores {
  public:
    explicit SpareCores(std::size_t ranks_on_host);

    // Whether a new sample would tell more. The kernel counts in hundredths of a second.
    [[nodiscard]] bool stale() const {
        return Clock::now() - sampled_at_ >= std::chrono::milliseconds(100);
    }
    // `helpers_time` is their processor time so far.
    void sample(Seconds helpers_time);
    [[nodiscard]] std::size_t count() const { return count_; }

  private:
    using Clock = std::chrono::steady_clock;

    std::size_t ranks_on_host_;
    double quota_;
    Clock::time_point sampled_at_;
    std::map<std::size_t, std::uint64_t> idle_ticks_;
    Seconds helpers_time_{};
    std::size_t count_ = 0;
};

} // namespace mpisecure
