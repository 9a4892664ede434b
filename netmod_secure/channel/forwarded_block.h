#pragma once

#include "base/block_pool.h"
#include "crypto/provider.h"
#include "link/records.h"

namespace mpisecure {

// Where a chunk of a collective's data belongs. It opens nowhere else.
struct BlockLabel {
    std::uint32_t context = 0;
    std::uint64_t operation = 0;
    std::uint32_t origin = 0;
    std::uint64_t offset = 0;
};

// A chunk that its origin sealed, under a key that seals nothing else. Any rank may pass it
// on as it is, with that key inside the pair's own seal. It never holds plaintext.
class ForwardedBlock : NonCopyable {
  public:
    static constexpr std::size_t kLargestChunk = 256 * kKiB - kAegisTagSize;

    // `size` includes the tag. In `shared`, if given, ranks of this host open it where it lies.
    ForwardedBlock(BlockPool& pool, std::size_t size, std::unique_ptr<SharedBlock> shared = nullptr)
        : pool_(pool), size_(size), shared_(std::move(shared)) {}

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool is_shared() const { return shared_ != nullptr; }

    // Takes its key from the chain, and ratchets that. Then any thread may seal it, once.
    void take_key(Secret& chain);
    void seal(Provider& provider, const BlockLabel& label, ConstBytes plaintext);
    // On failure the output holds zeros.
    [[nodiscard]] bool open(Provider& provider, const BlockLabel& label, Bytes plaintext) const;

  private:
    friend class Sealer;
    friend class Opener;

    // Counts `size` more bytes as filled, and gives them.
    Bytes extend(std::size_t size);

    BlockPool& pool_;
    std::size_t size_;
    ConstBytes filled_;
    Bytes unsealed_; // between take_key() and seal()
    // The bytes lie in one of these three.
    std::unique_ptr<SharedBlock> shared_;
    std::unique_ptr<Loan> loan_;
    Block own_;
    Secret key_;
};

} // namespace mpisecure
