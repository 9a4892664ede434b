/* Sharing the processor, and MPICH's global lock. */
#include "api/host.h"
#include "secure_impl.h"

#include <sched.h>

#define GLOBAL_LOCK MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX

void MPIDI_SECURE_wait_a_round(void) {
    MPIDI_SECURE_check(MPID_Progress_test(NULL));
    MPID_THREAD_CS_YIELD(GLOBAL, GLOBAL_LOCK);
}

/* The work that this thread waits for may be another thread's, which needs the lock.
 * MPICH lets go of it between polls too, but too briefly for a sleeping thread to wake. */
void mpisecure_host_rest(long nanoseconds) {
    const bool held =
        MPIR_ThreadInfo.isThreaded && pthread_equal(GLOBAL_LOCK.owner, pthread_self());
    const int depth = held ? GLOBAL_LOCK.count : 0;
    for (int level = 0; level < depth; level++)
        MPID_THREAD_CS_EXIT(GLOBAL, GLOBAL_LOCK);
    if (nanoseconds == 0)
        sched_yield();
    else
        nanosleep(&(struct timespec){0, nanoseconds}, NULL);
    for (int level = 0; level < depth; level++)
        MPID_THREAD_CS_ENTER(GLOBAL, GLOBAL_LOCK);
}
