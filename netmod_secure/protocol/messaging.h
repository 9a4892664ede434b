// All that the collective algorithms use of the engine.
#pragma once

#include "channel/forwarded_block.h"
#include "match/keyed_queues.h"
#include "protocol/frames.h"
#include "protocol/payload.h"

#include <chrono>
#include <utility>

namespace mpisecure {

using Time = std::chrono::steady_clock::time_point;

inline MatchKey key_of(const Envelope& envelope) {
    return {envelope.context, envelope.source, envelope.tag};
}

struct BlockToSeal {
    ForwardedBlock* block;
    BlockLabel label;
    ConstBytes plaintext;
};

struct BlockToOpen {
    const ForwardedBlock* block;
    BlockLabel label;
    Bytes plaintext;
    std::uint32_t sender;
};

// Ranks are those of our own world. A completion may be reported before the call that took it
// returns.
class Messaging {
  public:
    // A forwarded block is received straight into its place, so its mode must be synchronous.
    virtual void send_to(std::uint32_t rank, const Envelope& envelope, const Payload& payload,
                         SendMode mode, Completion completion) = 0;
    virtual void send_claim(std::uint32_t rank, const frame::SizeClaim& claim) = 0;

    // Takes in what has arrived.
    virtual void catch_up() = 0;
    // The earliest message that matches, or null. It lasts until it is received.
    virtual Message* take(const MatchKey& pattern) = 0;
    virtual void receive(Message& matched, const Payload& payload, Completion completion) = 0;

    // An empty block. With `for_this_host`, it lies in shared memory if there is room.
    virtual std::unique_ptr<ForwardedBlock> make_block(std::size_t plaintext_size,
                                                       bool for_this_host) = 0;
    // What such a block has beyond its plaintext.
    [[nodiscard]] virtual std::size_t tag_size() const = 0;
    // How many blocks a batch should have, in a call that moves this many bytes.
    virtual std::size_t cipher_threads(std::size_t bytes) = 0;
    virtual void seal(std::span<const BlockToSeal> batch, Secret& chain) = 0;
    // Fails, and names the rank that it came from, unless each block is authentic.
    virtual void open(std::span<const BlockToOpen> batch) = 0;

    virtual Time now() = 0;

  protected:
    ~Messaging() = default;
};

} // namespace mpisecure
