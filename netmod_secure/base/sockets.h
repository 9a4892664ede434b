#pragma once

#include <chrono>
#include <string>
#include <sys/socket.h>

namespace mpisecure {

// The numeric address, or "this host" for a socket that is not on a network.
std::string host_of(const sockaddr_storage& address);
std::string host_at_other_end(int socket);

// Makes the kernel ask after a TCP peer that has been quiet for a third of `patience`,
// and give up after that many unanswered probes. Four of them use up the rest of it.
// The peer's kernel answers, so a process that is busy or stopped is not given up.
// False if the socket is not TCP.
bool keep_alive(int socket, std::chrono::seconds patience, int probes);

// Whether the peer's kernel has left data or probes unanswered, and said nothing, for most
// of `patience`: a sixth is left for the caller, who asks only now and then.
bool is_silent(int socket, std::chrono::seconds patience);

} // namespace mpisecure
