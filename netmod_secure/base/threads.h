#pragma once

#include "base/non_copyable.h"

#include <csignal>
#include <pthread.h>
#include <thread>

namespace mpisecure {

// A thread that starts while this lives takes none of the program's signals, from its first
// instruction on. Its own faults still reach the program's handlers.
class SignalsBlocked : NonCopyable {
  public:
    SignalsBlocked() {
        sigset_t all;
        sigfillset(&all);
        for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
            sigdelset(&all, fault);
        pthread_sigmask(SIG_BLOCK, &all, &before_);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  private:
    sigset_t before_{};
};

template <class Work>
std::thread start_thread(Work work) {
    const SignalsBlocked blocked;
    return std::thread(std::move(work));
}

} // namespace mpisecure
