#pragma once

#include "crypto/provider.h"
#include "keys/card.h"
#include "protocol/messaging.h"
#include "protocol/rma/types.h"

namespace mpisecure {

struct Peer;

// No element of a layout is larger.
constexpr std::size_t kMaxElementSize = 64;

// What the engine needs from the MPI library above it. The progress thread makes these calls too,
// except where they say otherwise.
class Upcalls {
  public:
    virtual Time now() { return std::chrono::steady_clock::now(); }

    // As the process manager gives it, unchecked.
    virtual std::vector<Byte> fetch_card(std::uint32_t rank) = 0;
    // Once for each other process that is sent to.
    virtual void connected(ProcessId peer, const std::string& link, Protection protection) = 0;
    // As LinkListener's.
    virtual void link_changed(ProcessId /*peer*/, const std::string& /*link*/,
                              const std::string& /*why*/) {}
    // Another of the engine's kind, for a helper thread.
    virtual std::unique_ptr<Provider> make_provider() = 0;
    // Whether a communicator still has this process of another world. Only the program asks.
    virtual bool is_connected_to(Peer& peer) = 0;

    // Both move whole elements only, in order, and return how many bytes that was.
    virtual std::size_t pack(void* layout, std::size_t offset, Bytes output) = 0;
    virtual std::size_t unpack(void* layout, std::size_t offset, ConstBytes input) = 0;
    virtual void release(void* layout) = 0;

    // A one-sided operation's layout has these two instead. The first gives its next few runs, from
    // its address. They last until the next call, and there are none at its end.
    virtual std::span<const mpisecure_run> next_runs(void* layout) = 0;
    virtual void release_runs(void* layout) = 0;

    // Zero unless an accumulate's operation and type exist, and go together.
    virtual std::size_t element_size(const mpisecure_effect& effect) = 0;
    // Both hold packed elements, and are aligned for them.
    virtual void combine(const mpisecure_effect& effect, const Byte* operand, Bytes elements) = 0;

    virtual void size_claim_arrived(const frame::SizeClaim& claim) = 0;
    // It may only call send_port_frame. Throws Malformed if the frame breaks the protocol.
    virtual void port_frame_arrived(Peer& /*from*/, const frame::MpiPort& /*frame*/) {}

  protected:
    ~Upcalls() = default;
};

} // namespace mpisecure
