#include "tool/adapter_warnings.h"

#include "base/bytes.h"
#include "settings/setting_value.h"

#include <sys/resource.h>

namespace mpisecure {

std::uint64_t locked_memory_limit() {
    rlimit limit{};
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

std::vector<std::string> adapter_warnings(const std::vector<Adapter>& adapters,
                                          const std::vector<std::string>& transports,
                                          std::uint64_t locked_memory) {
    // The receive queues and our record buffers, with room to spare.
    constexpr std::uint64_t kEnoughLockedMemory = 256 * kMiB;
    std::vector<std::string> warnings;
    for (const Adapter& adapter : adapters) {
        const std::string device = concat(adapter.name, ":", adapter.port);
        auto uses_it = [&](const std::string& each) { return each.ends_with("/" + device); };
        if (adapter.state == "active" && std::ranges::none_of(transports, uses_it))
            warnings.push_back(concat("jobs are not using the active adapter ", device,
                                      ": check UCX_TLS and UCX_NET_DEVICES"));
    }
    if (!adapters.empty() && locked_memory < kEnoughLockedMemory)
        warnings.push_back(concat("the locked-memory limit is ", format_size(locked_memory),
                                  ", too low for an adapter's buffers: set ulimit -l unlimited, "
                                  "also for sshd and the scheduler"));
    return warnings;
}

} // namespace mpisecure
