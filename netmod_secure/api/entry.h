// What the C entry points share.
#pragma once

#include "api/core.h"
#include "audit/rank_audit.h"
#include "runtime/runtime.h"

namespace mpisecure {

// Null while MPI is not running. Like every static of the library, it is not destroyed at exit: the
// program's exit handlers may still call MPI, and our threads may still be running.
extern Runtime* runtime;

// The MPI call that this thread is in.
struct CurrentCall {
    const char* name = nullptr;
    WaitPolicy::Wait wait;
    bool may_leave_transfers = false;
};

// Thread-local storage costs a library a call for each use, so the thread that started MPI has
// none.
extern std::atomic<const void*> first_thread;
extern CurrentCall call_of_first_thread;
[[gnu::noinline]] CurrentCall& call_of_other_thread();

inline CurrentCall& current_call() {
    if (first_thread.load(std::memory_order_relaxed) == __builtin_thread_pointer()) [[likely]]
        return call_of_first_thread;
    return call_of_other_thread();
}

// A forked child has no progress thread to wait for, and the engine will refuse it.
inline void enter_engine() {
    if (!runtime->lock().try_enter() && !runtime->engine().in_forked_child()) [[unlikely]]
        runtime->lock().wait();
}

// The process may be killed before it next enters.
[[gnu::always_inline]] inline void leave_engine() {
    Runtime& own = *runtime;
    if (audited_tally != nullptr) [[unlikely]]
        audit_bytes(*audited_tally, own.engine().counters());
    if (own.engine().take_unsent())
        own.progress_thread().note_unsent();
    own.lock().leave();
}

// After whatever may start a transfer, or move one on.
inline void look_for_transfers() {
    if (runtime->leaves_work())
        current_call().may_leave_transfers = true;
}

// No exception crosses into C.
template <class Call>
auto with_engine(Call call) noexcept {
    try {
        enter_engine();
        if constexpr (std::is_void_v<decltype(call(runtime->engine()))>) {
            call(runtime->engine());
            leave_engine();
        } else {
            const auto result = call(runtime->engine());
            leave_engine();
            return result;
        }
    } catch (const Unreachable& error) {
        runtime->wait_for_launcher();
        mpisecure_upcall_fail(error.what());
    } catch (const std::bad_alloc&) {
        mpisecure_out_of_memory();
    } catch (const std::exception& error) {
        mpisecure_upcall_fail(error.what());
    }
}

} // namespace mpisecure
