#pragma once

#include "base/bytes.h"

namespace mpisecure {

// The only thing that the fabric sends. Only a Sealer can make one.
class SealedRecord {
  public:
    [[nodiscard]] ConstBytes bytes() const { return bytes_; }

  private:
    friend class Sealer;
    explicit SealedRecord(ConstBytes bytes) : bytes_(bytes) {}

    ConstBytes bytes_;
};

} // namespace mpisecure
