#pragma once

#include <csignal>
#include <pthread.h>

namespace mpisecure {

// The first call of each of our threads: the program's signals are for its own.
inline void block_signals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
}

} // namespace mpisecure
