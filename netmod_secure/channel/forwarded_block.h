#pragma once

#include "base/block_pool.h"
#include "crypto/provider.h"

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
    static constexpr std::size_t kLargestChunk = 256 * kKiB - kTagSize;

    ForwardedBlock(BlockPool& pool, std::size_t plaintext_size)
        : size_(plaintext_size + kTagSize), block_(pool.take(size_)), bytes_(block_.get()) {}
    // In memory that outlasts it, such as a shared block.
    explicit ForwardedBlock(Bytes place) : size_(place.size()), bytes_(place.data()) {}
    // A block reference: the tag and the key alone, for a rank that finds the rest on our shared
    // block.
    ForwardedBlock(BlockPool& pool, const ForwardedBlock& sealed);

    [[nodiscard]] std::size_t size() const { return size_; }

    // Takes its key from the chain, and ratchets that.
    void seal(Provider& provider, Secret& chain, const BlockLabel& label, ConstBytes plaintext);
    // On failure the output holds zeros. A block reference needs the ciphertext that it stands for.
    [[nodiscard]] bool open(Provider& provider, const BlockLabel& label, Bytes plaintext,
                            ConstBytes in_shared_block = {}) const;

  private:
    friend class Sealer;
    friend class Opener;

    [[nodiscard]] ConstBytes filled() const { return {bytes_, filled_}; }

    std::size_t size_;
    std::size_t filled_ = 0;
    Block block_;
    Byte* bytes_;
    Secret key_;
};

} // namespace mpisecure
