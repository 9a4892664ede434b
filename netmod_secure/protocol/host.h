#pragma once

#include "crypto/provider.h"
#include "fabric/fabric.h"
#include "keys/card.h"
#include "protocol/types.h"

namespace mpisecure {

using Envelope = mpisecure_envelope;
using Data = mpisecure_data;
using Status = mpisecure_status;

struct Peer;

// No element of a layout is larger.
constexpr std::size_t kMaxElementSize = 64;

// What the engine needs from the MPI library above it.
class Host {
  public:
    using Time = std::chrono::steady_clock::time_point;
    virtual Time now() { return std::chrono::steady_clock::now(); }

    // As the process manager gives it, unchecked.
    virtual std::vector<Byte> fetch_card(std::uint32_t rank) = 0;
    virtual void connected(ProcessId peer, const Link& link) = 0;
    // Another of the engine's kind, for a helper thread.
    virtual std::unique_ptr<Provider> make_provider() = 0;
    // Whether a communicator still has this process of another world.
    virtual bool is_connected_to(Peer& peer) = 0;

    // Both move whole elements only, in order, and return how many bytes that was.
    virtual std::size_t pack(void* layout, std::size_t offset, Bytes output) = 0;
    virtual std::size_t unpack(void* layout, std::size_t offset, ConstBytes input) = 0;
    virtual void release(void* layout) = 0;

    // These three may call the engine freely.
    virtual void sent(void* cookie, bool cancelled) = 0;
    virtual void active_sent(void* cookie) = 0;
    virtual void received(void* cookie, const Status& status) = 0;

    // These two run in arrival order, and may only call send_active. The first says
    // where the payload goes, and returns a cookie if it wants the second called.
    virtual void* active_arrived(std::uint16_t handler, Bytes header, std::size_t size,
                                 Data& destination) = 0;
    virtual void active_received(void* cookie, const Status& status) = 0;

  protected:
    ~Host() = default;
};

} // namespace mpisecure
