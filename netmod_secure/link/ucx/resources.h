// What UCX has chosen, and the sizes that suit it. A transport is named as "rc_verbs/mlx5_0:1".
#pragma once

#include <string>
#include <ucp/api/ucp.h>
#include <vector>

namespace mpisecure {

// UCX 1.13 has no query for these two, only reports to print.
std::vector<std::string> transports_of(ucp_context_h context);
std::string transport_of(ucp_ep_h endpoint);

bool is_shared_memory(std::string_view transport);
bool is_datagram(std::string_view transport);
// Of an adapter's transports, those that keep state in it for each connection.
bool is_connected(std::string_view transport);

// The plaintext of a record that fits one of UCX's segments, which saves it a copy.
std::size_t record_size_for(std::string_view transport);

} // namespace mpisecure
