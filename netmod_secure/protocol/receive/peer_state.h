// The part of a Peer that the receiving side runs.
#pragma once

#include <cstdint>

namespace mpisecure {

struct ReceiveOp;

class ReceiveSide {
  public:
    // Whether a receive has matched, and its data has yet to come.
    [[nodiscard]] bool awaits_data() const { return stream_ != nullptr || cleared_ != 0; }

  private:
    friend class Receiver;
    ReceiveOp* stream_ = nullptr; // where bulk records go
    std::uint32_t cleared_ = 0;   // sends that have our CTS, and have not begun
};

} // namespace mpisecure
