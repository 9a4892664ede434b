#include "crypto/traces.h"

#include <alloca.h>

namespace mpisecure {
namespace {

// Any call may clobber these registers, so no caller has anything in them.
#if defined(__x86_64__)
void wipe_vector_registers() {
    if (__builtin_cpu_supports("avx512vl") != 0)
        asm volatile(".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
                     "vpxord %xmm\\n, %xmm\\n, %xmm\\n\n"
                     ".endr");
    if (__builtin_cpu_supports("avx") != 0)
        asm volatile("vzeroall");
    else
        asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "pxor %xmm\\n, %xmm\\n\n"
                     ".endr");
}
#else
[[gnu::noipa, gnu::zero_call_used_regs("all")]] void wipe_vector_registers() {}
#endif

} // namespace

[[gnu::noinline]] void wipe_traces(std::size_t stack_depth) {
    wipe_vector_registers();
    explicit_bzero(alloca(stack_depth), stack_depth);
}

} // namespace mpisecure
