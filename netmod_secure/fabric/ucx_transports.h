// What UCX has chosen, and the sizes that suit it.
#pragma once

#include "fabric/fabric.h"

#include <string>
#include <ucp/api/ucp.h>
#include <vector>

namespace mpisecure {

// Each as "transport/device". UCX 1.13 has no query for these, only reports to print.
std::vector<std::string> transports_of(ucp_context_h context);
// See FabricAddress.
std::string memory_domain_of(const std::vector<std::string>& transports);

bool is_shared_memory(std::string_view transport);
bool is_datagram(std::string_view transport);
// Of an adapter's transports, those that keep state in it for each connection.
bool is_connected(std::string_view transport);
// As UCX_TLS takes them.
std::string names_of_unconnected(const std::vector<std::string>& transports);

Link link_for(ucp_ep_h endpoint);

// While it lives, a new worker gets our settings: above all, segments that hold a whole record,
// which saves UCX an allocation and a copy for each. A user's own UCX_* settings win.
//
// It works through the environment because the names that ucp_config_modify takes
// differ between UCX releases, and it warns about those of transports not in use.
class TransportTuning : NonCopyable {
  public:
    explicit TransportTuning(const std::vector<std::string>& transports);
    ~TransportTuning();

  private:
    void suggest(const char* variable, std::size_t value);

    std::vector<const char*> added_;
};

} // namespace mpisecure
