// The parts of a Peer that hold its flow control and its eager limits.
#pragma once

#include "protocol/flow/flow_control.h"

namespace mpisecure {

// A sender's request for a higher eager limit at one receiver.
class EagerLimitRequest {
  public:
    [[nodiscard]] bool is_granted() const { return granted_; }

  private:
    friend class EagerLimits;
    std::uint32_t credit_ = 0;
    std::uint32_t missed_ = 0; // bytes that lacked a grant since the program last waited
    std::uint16_t late_sends_ = 0;
    std::uint8_t refusals_ = 0;
    bool unanswered_ = false;
    bool granted_ = false;
};

// What a receiver has promised one sender.
class EagerGrant {
    friend class Grants;
    std::uint32_t total_ = 0;
    std::uint32_t unspent_ = 0;
    bool used_ = false;
    bool listed_ = false; // so what it spends is renewed
    bool recalled_ = false;
};

} // namespace mpisecure
