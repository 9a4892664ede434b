// Memory for keys and whatever is made from them. It lies between guard pages, out of
// swap where the locked-memory limit allows, out of core dumps, and reads as zeros in
// a forked child.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

namespace mpisecure {

// Page-aligned, and zeroed.
void* allocate_guarded(std::size_t size);

struct WipeAndFree {
    void operator()(void* memory) const;
};

template <class T>
using Guarded = std::unique_ptr<T, WipeAndFree>;

// It costs several pages and mappings, so keep many small things in one.
template <class T>
Guarded<T> make_guarded() {
    static_assert(std::is_trivial_v<T>);
    return Guarded<T>(static_cast<T*>(allocate_guarded(sizeof(T))));
}

} // namespace mpisecure
