/* MPICH's global lock. */
#include "runtime/upcalls.h"
#include "secure_impl.h"

#define GLOBAL_LOCK MPIR_THREAD_GLOBAL_ALLFUNC_MUTEX

void MPIDI_SECURE_wait_a_round(void) {
    MPIDI_SECURE_check(MPID_Progress_test(NULL));
    MPID_THREAD_CS_YIELD(GLOBAL, GLOBAL_LOCK);
}

void mpisecure_upcall_wait_a_round(void) {
    MPIDI_SECURE_wait_a_round();
}

static bool holds_lock(void) {
    return MPIR_ThreadInfo.isThreaded && pthread_equal(GLOBAL_LOCK.owner, pthread_self());
}

int mpisecure_upcall_release_lock(void) {
    const int depth = holds_lock() ? GLOBAL_LOCK.count : 0;
    for (int level = 0; level < depth; level++)
        MPID_THREAD_CS_EXIT(GLOBAL, GLOBAL_LOCK);
    return depth;
}

void mpisecure_upcall_retake_lock(int depth) {
    for (int level = 0; level < depth; level++)
        MPID_THREAD_CS_ENTER(GLOBAL, GLOBAL_LOCK);
}

void mpisecure_upcall_leave_mpi(void) {
    const bool had_lock = holds_lock();
    if (!had_lock)
        MPID_THREAD_CS_ENTER(GLOBAL, GLOBAL_LOCK);
    mpisecure_leave_mpi();
    if (!had_lock)
        MPID_THREAD_CS_EXIT(GLOBAL, GLOBAL_LOCK);
}

double MPIDI_SECURE_seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}
