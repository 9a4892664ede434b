#include "fabric/ucx_transports.h"

#include "base/bytes.h"
#include "fabric/adapters.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

namespace mpisecure {
namespace {

constexpr std::size_t kSharedMemoryRecord = 63 * kKiB; // UCX 1.13 needs segments below 64K
constexpr std::size_t kShortSharedMemoryRecord = 16 * kKiB;
constexpr std::size_t kTcpRecord = 256 * kKiB;
constexpr std::size_t kFraming = 128;                     // our header and tag, and UCX's headers
constexpr std::size_t kVerbsRecord = 8 * kKiB - kFraming; // UCX's default segment

bool is_tcp(std::string_view transport) {
    return transport.starts_with("tcp/");
}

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

// A record that passed one datagram would cost UCX an allocation and a copy.
std::size_t datagram_record_size(std::string_view transport) {
    static const std::vector<Adapter> adapters = find_adapters();
    for (const Adapter& adapter : adapters)
        if (transport.ends_with(concat("/", adapter.name, ":", adapter.port)))
            return std::max<std::size_t>(adapter.mtu, 2 * kFraming) - kFraming;
    return 4 * kKiB - kFraming;
}

} // namespace

bool is_datagram(std::string_view transport) {
    return transport.starts_with("ud_");
}

bool is_connected(std::string_view transport) {
    return transport.starts_with("rc_") || transport.starts_with("dc_");
}

std::string names_of_unconnected(const std::vector<std::string>& transports) {
    std::set<std::string> names;
    for (const std::string& transport : transports)
        if (!is_connected(transport))
            names.insert(transport.substr(0, transport.find('/')));
    std::string list;
    for (const std::string& name : names)
        list += (list.empty() ? "" : ",") + name;
    return list;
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

std::string memory_domain_of(const std::vector<std::string>& transports) {
    std::string boot_id;
    if (std::ranges::any_of(transports, is_shared_memory))
        std::ifstream("/proc/sys/kernel/random/boot_id") >> boot_id;
    return boot_id.substr(0, 18); // 60 random bits are enough
}

Link link_for(ucp_ep_h endpoint) {
    const std::string transport = transport_of(endpoint);
    if (is_shared_memory(transport))
        return {endpoint, transport, true, kSharedMemoryRecord, kShortSharedMemoryRecord};
    if (is_datagram(transport))
        return {endpoint, transport, false, datagram_record_size(transport)};
    return {endpoint, transport, false, is_tcp(transport) ? kTcpRecord : kVerbsRecord};
}

TransportTuning::TransportTuning(const std::vector<std::string>& transports) {
    if (std::ranges::any_of(transports, is_shared_memory)) {
        suggest("UCX_MM_SEG_SIZE", kSharedMemoryRecord + kFraming);
        // Fewer segments than UCX's own, so that they take no more memory, or cache.
        suggest("UCX_MM_FIFO_SIZE", 32);
        suggest("UCX_MM_RX_BUFS_GROW", 64);
    }
    // Else a cut link would block a first send for minutes, out of TcpWatch's sight.
    if (std::ranges::any_of(transports, is_tcp))
        suggest("UCX_TCP_CONN_NB", 1);
    // UCX refuses a receive segment that is smaller than the send segment.
    if (std::ranges::any_of(transports, is_tcp) && std::getenv("UCX_TCP_TX_SEG_SIZE") == nullptr &&
        std::getenv("UCX_TCP_RX_SEG_SIZE") == nullptr) {
        suggest("UCX_TCP_TX_SEG_SIZE", kTcpRecord + kFraming);
        suggest("UCX_TCP_RX_SEG_SIZE", kTcpRecord + kFraming);
    }
}

TransportTuning::~TransportTuning() {
    for (const char* variable : added_)
        unsetenv(variable);
}

void TransportTuning::suggest(const char* variable, std::size_t value) {
    if (std::getenv(variable) == nullptr && setenv(variable, std::to_string(value).c_str(), 0) == 0)
        added_.push_back(variable);
}

} // namespace mpisecure
