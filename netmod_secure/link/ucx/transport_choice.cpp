#include "link/ucx/transport_choice.h"

#include "base/text.h"

#include <set>

namespace mpisecure {
namespace {

// Past this many peers, a queue pair for each costs too much memory, in the adapter above all.
constexpr std::size_t kMostConnectedPeers = 256;

bool is_rc(std::string_view transport) {
    return transport.starts_with("rc_");
}

bool is_dc(std::string_view transport) {
    return transport.starts_with("dc_");
}

} // namespace

bool is_shared_memory(std::string_view transport) {
    return transport.starts_with("posix") || transport.starts_with("sysv") ||
           transport.starts_with("xpmem");
}

// SRD is the reliable datagram of Amazon's EFA.
bool is_datagram(std::string_view transport) {
    return transport.starts_with("ud_") || transport.starts_with("srd");
}

bool is_connected(std::string_view transport) {
    return is_rc(transport) || is_dc(transport);
}

std::vector<UcxResource> choose_transports(std::vector<UcxResource> allowed, RdmaMode mode,
                                           std::size_t job_size) {
    using Kind = bool (*)(std::string_view);
    auto carries = [&allowed](Kind kind) {
        return std::ranges::any_of(allowed, [kind](const UcxResource& resource) {
            return !resource.auxiliary && kind(resource.transport);
        });
    };
    auto drop = [&allowed](Kind kind) {
        std::erase_if(allowed,
                      [kind](const UcxResource& resource) { return kind(resource.transport); });
    };
    auto make_datagrams_auxiliary = [&allowed](bool auxiliary) {
        for (UcxResource& resource : allowed)
            if (is_datagram(resource.transport))
                resource.auxiliary = auxiliary;
    };

    // It copies between a host and its own DPU, and carries no messages.
    drop([](std::string_view transport) { return transport.starts_with("gga"); });
    if (mode == RdmaMode::datagram) {
        drop(is_connected);
        make_datagrams_auxiliary(false);
        if (!carries(is_datagram))
            return {};
    } else if (mode == RdmaMode::connected && carries(is_rc)) {
        drop(is_dc);
        make_datagrams_auxiliary(true);
    } else if (mode == RdmaMode::by_job_size && job_size > kMostConnectedPeers &&
               (carries(is_dc) || carries(is_datagram))) {
        drop(is_rc); // UCX scores DC above datagrams, which stay for peers that have no DC
    }
    return allowed;
}

std::string transport_list(const std::vector<UcxResource>& resources) {
    std::set<std::string> names;
    for (const UcxResource& resource : resources)
        names.insert(resource.transport + (resource.auxiliary ? ":aux" : ""));
    return joined(names, ",");
}

} // namespace mpisecure
