// The part of a Peer that notices its end.
#pragma once

#include <cstdint>

namespace mpisecure {

// Whether the peer may leave before the job ends. See Disconnects.
class Connection {
  public:
    [[nodiscard]] bool is_open() const { return state_ == State::open; }
    // Nothing more can be sent to it.
    [[nodiscard]] bool has_ended() const { return state_ == State::ended; }

  private:
    friend class Disconnects;
    enum class State : std::uint8_t {
        open,
        leaving,   // we are finishing our transfers with it
        announced, // our disconnect frame is on its way
        ended,
    };
    State state_ = State::open;
    // The sequence numbers that follow the last suspend frame in each direction, or 0.
    std::uint64_t after_our_suspend_ = 0;
    std::uint64_t after_its_suspend_ = 0;
};

} // namespace mpisecure
