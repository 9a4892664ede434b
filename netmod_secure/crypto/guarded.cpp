#include "crypto/guarded.h"

#include "crypto/primitives.h"

#include <cerrno>
#include <sodium.h>
#include <sys/mman.h>
#include <unistd.h>

namespace mpisecure {

void* allocate_guarded(std::size_t size) {
    start_libsodium();
    // With whole pages, the block is page-aligned and libsodium's canary lies outside it.
    const auto page = static_cast<std::size_t>(getpagesize());
    size = (size + page - 1) / page * page;
    void* pages = sodium_malloc(size);
    if (pages == nullptr)
        fail("cannot allocate guarded memory for keys: ", std::strerror(errno));
    if (madvise(pages, size, MADV_WIPEONFORK) != 0 || madvise(pages, size, MADV_DONTDUMP) != 0)
        fail("cannot keep keys out of child processes and core dumps (Linux 4.14 or later is "
             "needed): ",
             std::strerror(errno));
    sodium_memzero(pages, size);
    return pages;
}

void WipeAndFree::operator()(void* memory) const {
    sodium_free(memory);
}

} // namespace mpisecure
