#pragma once

#include <string>
#include <sys/socket.h>

namespace mpisecure {

// The numeric address, or "this host" for a socket that is not on a network.
std::string host_of(const sockaddr_storage& address);
std::string host_at_other_end(int socket);

} // namespace mpisecure
