// All that the collective algorithms use of the engine.
#pragma once

#include "channel/forwarded_block.h"
#include "match/keyed_queues.h"
#include "protocol/payload.h"

#include <chrono>

namespace mpisecure {

struct Peer;

using Time = std::chrono::steady_clock::time_point;

inline MatchKey key_of(const Envelope& envelope) {
    return {envelope.context, envelope.source, envelope.tag};
}

// A completion may be reported before the call that took it returns.
class Messaging {
  public:
    // For a rank of our own world.
    virtual Peer& peer(std::uint32_t rank) = 0;

    virtual void send(Peer& to, const Envelope& envelope, const Payload& payload, bool synchronous,
                      Completion completion) = 0;
    // Active messages to one peer arrive in order.
    virtual void send_active(Peer& to, std::uint16_t handler, ConstBytes header, const Data& data,
                             Completion completion) = 0;

    virtual const Message* probe(const MatchKey& pattern) = 0;
    // Takes the message that a probe would find. It lasts until it is received.
    virtual Message* matched_probe(const MatchKey& pattern) = 0;
    virtual void receive(Message& matched, const Payload& payload, Completion completion) = 0;

    // An empty block. With `for_this_host`, it lies in shared memory if there is room.
    virtual std::unique_ptr<ForwardedBlock> make_block(std::size_t plaintext_size,
                                                       bool for_this_host) = 0;
    virtual void seal(ForwardedBlock& block, Secret& chain, const BlockLabel& label,
                      ConstBytes plaintext) = 0;
    // Fails, and names the rank that it came from, unless the block is authentic.
    virtual void open(const ForwardedBlock& block, const BlockLabel& label, Bytes plaintext,
                      std::uint32_t from) = 0;

    virtual Time now() = 0;

  protected:
    ~Messaging() = default;
};

} // namespace mpisecure
