#pragma once

#include "crypto/cipher_thread_pool.h"
#include "protocol/counters.h"
#include "protocol/messaging.h"

namespace mpisecure {

// Seals and opens batches of forwarded blocks, with the helper threads. The calling thread takes
// every key, and no helper holds a block or a key once a call has returned.
class BlockCipher : NonCopyable {
  public:
    BlockCipher(Provider& provider, CipherThreadPool& thread_pool, Counters& counters)
        : provider_(provider), thread_pool_(thread_pool), counters_(counters) {}

    void seal(std::span<const BlockToSeal> batch, Secret& chain);
    void open(std::span<const BlockToOpen> batch, std::uint32_t own_rank);

  private:
    template <class Job, class Work>
    void run_each(std::span<const Job> batch, Work work);

    Provider& provider_;
    CipherThreadPool& thread_pool_;
    Counters& counters_;
};

} // namespace mpisecure
