#include "base/spare_cores.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sched.h>
#include <sstream>
#include <unistd.h>
#include <utility>

namespace mpisecure {
namespace {

// The tightest limit of our control group (version 2) and those above it.
double read_quota() {
    std::ifstream groups("/proc/self/cgroup");
    std::string group;
    while (std::getline(groups, group) && !group.starts_with("0::/")) {
    }
    double tightest = 0;
    for (std::size_t end = group.size(); group.starts_with("0::/") && end != std::string::npos;
         end = group.rfind('/', end - 1)) {
        double quota = 0;
        double period = 0;
        if (std::ifstream("/sys/fs/cgroup" + group.substr(3, end - 3) + "/cpu.max") >> quota >>
                period &&
            (tightest == 0 || quota / period < tightest))
            tightest = quota / period;
    }
    return tightest;
}

} // namespace

std::size_t spare_share(const CoreUse& use, std::size_t ranks_on_host) {
    const auto ranks = static_cast<double>(std::max<std::size_t>(ranks_on_host, 1));
    const double busy = std::round(use.allowed - use.idle - use.helpers);
    double share = std::min(use.helpers + use.idle / std::clamp(busy, 1.0, ranks), use.allowed - 1);
    if (use.quota != 0)
        share = std::min(share, use.quota / ranks - 1);
    // A core that is idle three quarters of the time counts.
    return static_cast<std::size_t>(std::max(share + 0.25, 0.0));
}

// A line reads "cpu3 USER NICE SYSTEM IDLE ...", after one for all cores together.
std::map<std::size_t, std::uint64_t> read_idle_ticks(std::istream& stat) {
    std::map<std::size_t, std::uint64_t> ticks;
    for (std::string line; std::getline(stat, line) && line.starts_with("cpu");) {
        std::size_t core = 0;
        std::uint64_t field = 0;
        if (!line.starts_with("cpu ") &&
            std::istringstream(line.substr(3)) >> core >> field >> field >> field >> field)
            ticks[core] = field;
    }
    return ticks;
}

SpareCores::SpareCores(std::size_t ranks_on_host)
    : ranks_on_host_(ranks_on_host), quota_(read_quota()) {
    sample({});
}

void SpareCores::sample(Seconds helpers_time) {
    const auto now = Clock::now();
    const Seconds interval = now - std::exchange(sampled_at_, now);
    CoreUse use{.helpers = (helpers_time - std::exchange(helpers_time_, helpers_time)) / interval,
                .quota = quota_};
    cpu_set_t allowed;
    std::map<std::size_t, std::uint64_t> ticks;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 1) {
        std::ifstream stat("/proc/stat");
        ticks = read_idle_ticks(stat);
    }
    const double ticks_in_interval = static_cast<double>(sysconf(_SC_CLK_TCK)) * interval.count();
    for (const auto& [core, idle] : ticks) {
        const auto before = idle_ticks_.find(core);
        if (CPU_ISSET(core, &allowed) && before != idle_ticks_.end() && idle >= before->second) {
            use.allowed += 1;
            use.idle += static_cast<double>(idle - before->second) / ticks_in_interval;
        }
    }
    idle_ticks_ = std::move(ticks);
    count_ = spare_share(use, ranks_on_host_);
}

} // namespace mpisecure
