#include "link/ucx/resources.h"

#include "base/limits.h"
#include "link/ucx/adapters.h"

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace mpisecure {
namespace {

template <class Handle>
std::istringstream report_of(void (*print)(Handle, FILE*), Handle handle) {
    char* text = nullptr;
    std::size_t size = 0;
    FILE* stream = open_memstream(&text, &size);
    if (stream == nullptr)
        throw std::bad_alloc();
    print(handle, stream);
    (void)std::fclose(stream);
    std::istringstream report(std::string(text, size));
    std::free(text);
    return report;
}

} // namespace

// A line reads "#  lane[0]:  2:tcp/eth0.0 md[1]  -> md[1]/tcp/sysdev[255] am am_bw#0".
std::string transport_of(ucp_ep_h endpoint) {
    auto report = report_of(ucp_ep_print_info, endpoint);
    for (std::string line; std::getline(report, line);) {
        const std::size_t lane = line.find("lane[");
        if (lane == std::string::npos || (line + ' ').find(" am ") == std::string::npos)
            continue;
        const std::size_t start = line.find(':', line.find(':', lane) + 1) + 1;
        const std::string name = line.substr(start, line.find(' ', start) - start);
        return name.substr(0, name.rfind('.'));
    }
    return "unknown";
}

bool is_datagram(std::string_view transport) {
    return transport.starts_with("ud_");
}

bool is_connected(std::string_view transport) {
    return transport.starts_with("rc_") || transport.starts_with("dc_");
}

bool is_shared_memory(std::string_view transport) {
    return transport.starts_with("posix/") || transport.starts_with("sysv/") ||
           transport.starts_with("xpmem/");
}

// A line reads "#  resource 1  :  md 1  dev 1  flags -- tcp/eth0".
std::vector<std::string> transports_of(ucp_context_h context) {
    std::vector<std::string> transports;
    auto report = report_of(ucp_context_print_info, context);
    for (std::string line; std::getline(report, line);)
        if (line.find(" resource ") != std::string::npos)
            transports.push_back(line.substr(line.rfind(' ') + 1));
    return transports;
}

std::size_t record_size_for(std::string_view transport) {
    constexpr std::size_t kDefaultSegment = 8 * kKiB;
    if (!is_datagram(transport))
        return kDefaultSegment - kRecordOverhead;
    static const std::vector<Adapter> adapters = find_adapters();
    for (const Adapter& adapter : adapters)
        if (transport.ends_with(concat("/", adapter.name, ":", adapter.port)))
            return std::max<std::size_t>(adapter.mtu, 2 * kRecordOverhead) - kRecordOverhead;
    return 4 * kKiB - kRecordOverhead;
}

} // namespace mpisecure
