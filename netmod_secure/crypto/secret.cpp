#include "crypto/secret.h"

#include "crypto/primitives.h"

#include <cerrno>
#include <mutex>
#include <sodium.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

namespace mpisecure {
namespace {

// A guarded allocation costs several pages and mappings, so secrets share them.
class Arena {
  public:
    Secret::Slot* take() {
        const std::scoped_lock lock(mutex_);
        if (free_.empty())
            grow();
        Secret::Slot* slot = free_.back();
        free_.pop_back();
        return slot;
    }

    void give_back(Secret::Slot* slot) {
        const std::scoped_lock lock(mutex_);
        free_.push_back(slot);
    }

  private:
    void grow() {
        start_libsodium();
        // With whole pages, the block is page-aligned and libsodium's canary lies outside it.
        const std::size_t size = std::max(16 * kKiB, static_cast<std::size_t>(getpagesize()));
        void* pages = sodium_malloc(size);
        if (pages == nullptr)
            fail("cannot allocate guarded memory for keys: ", std::strerror(errno));
        if (madvise(pages, size, MADV_WIPEONFORK) != 0 || madvise(pages, size, MADV_DONTDUMP) != 0)
            fail("cannot keep keys out of child processes and core dumps (Linux 4.14 or later is "
                 "needed): ",
                 std::strerror(errno));
        sodium_memzero(pages, size);
        for (auto& slot : std::span(static_cast<Secret::Slot*>(pages), size / sizeof(Secret::Slot)))
            free_.push_back(&slot);
    }

    std::mutex mutex_;
    std::vector<Secret::Slot*> free_;
};

// Never destroyed: a program may call MPI_Finalize from an exit handler.
Arena& arena() {
    static auto* instance = new Arena;
    return *instance;
}

} // namespace

Secret::Secret() : slot_(arena().take()) {
    slot_->alive = true;
}

Secret Secret::random() {
    Secret secret;
    randombytes_buf(secret.writable().data(), kKeySize);
    return secret;
}

void Secret::Wipe::operator()(Slot* slot) const {
    sodium_memzero(slot, sizeof *slot);
    arena().give_back(slot);
}

} // namespace mpisecure
