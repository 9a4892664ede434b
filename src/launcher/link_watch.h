#pragma once

#include <chrono>
#include <sys/types.h>

namespace mpisecure {

// Shuts a TCP socket down once its peer has been silent for the timeout, which wakes
// whatever waits on it. Keepalive alone does not run while data is unacknowledged.
// The watch ends when the descriptor no longer leads to that inode.
void watch_link(int socket, ino_t inode, std::chrono::seconds timeout);

} // namespace mpisecure
