#pragma once

#include <csignal>
#include <pthread.h>
#include <thread>

namespace mpisecure {

// A thread that takes none of the program's signals, from its first instruction on. Its own
// faults still reach the program's handlers.
template <class Work>
std::thread start_thread(Work work) {
    struct Blocked {
        Blocked() {
            sigset_t all;
            sigfillset(&all);
            for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
                sigdelset(&all, fault);
            pthread_sigmask(SIG_BLOCK, &all, &before);
        }
        ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
        sigset_t before{};
    } const blocked;
    return std::thread(std::move(work));
}

} // namespace mpisecure
