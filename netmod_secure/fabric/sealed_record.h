#pragma once

#include "base/bytes.h"
#include "base/pinned.h"

namespace mpisecure {

// The only thing that the fabric sends. Only a Sealer can make one, and all that
// can be got from it is ciphertext.
class SealedRecord : Pinned {
  public:
    virtual ~SealedRecord() = default;

    [[nodiscard]] std::size_t size() const { return size_; }

    // Runs the cipher straight into `output`. Once only, and before the next record.
    virtual void write_to(Bytes output) = 0;

  private:
    friend class Sealer;
    explicit SealedRecord(std::size_t size) : size_(size) {}

    std::size_t size_;
};

} // namespace mpisecure
