// What the RDMA link needs of an adapter: datagrams to any peer, and connections to a few. The
// link's logic sees nothing else, so it also runs on a simulated fabric.
#pragma once

#include "link/rdma/rdma_ports.h"
#include "link/rdma/record_pool.h"
#include "link/records.h"
#include "net/poll_set.h"

namespace mpisecure::rdma {

// Anyone on the fabric may have sent these bytes. They last until the call returns.
class Arrivals {
  public:
    virtual void datagram_arrived(ConstBytes datagram) = 0;
    virtual void segment_arrived(std::uint64_t prefix, ConstBytes bytes, Lender* lender) = 0;
    // Something came that is neither, such as a packet that was too long for its buffer.
    virtual void garbage_arrived() = 0;

  protected:
    ~Arrivals() = default;
};

enum class Arming : std::uint8_t {
    quiet,     // nothing has signalled since the last time
    signalled, // so poll, and then arm again
    impossible,
};

class Source : NonCopyable {
  public:
    virtual ~Source() = default;

    // Such as "ud_verbs/mlx5_0:1".
    [[nodiscard]] virtual std::string name() const = 0;
    // The longest datagram or segment that it sends and receives.
    [[nodiscard]] virtual std::size_t mtu() const = 0;
    // True if anything happened.
    virtual bool poll(Arrivals& arrivals) = 0;
    // Adds what signals the next arrival. One that came before may not be signalled.
    virtual Arming arm(net::PollSet& events) = 0;
};

// The way of datagrams to one peer. They may be lost, repeated or reordered.
class Path : NonCopyable {
  public:
    virtual ~Path() = default;

    // Room for the next datagram, of the port's MTU. Null if there is none until after a poll.
    virtual Byte* reserve() = 0;
    virtual void send(std::size_t size) = 0;
    // Null unless the peer's process is known to have ended.
    [[nodiscard]] virtual const char* failure() const { return nullptr; }
};

class Port : public Source {
  public:
    [[nodiscard]] virtual std::vector<Byte> address() const = 0;
    // Both throw Malformed if it is no address.
    [[nodiscard]] virtual bool reaches(ConstBytes address) const = 0;
    virtual std::unique_ptr<Path> path_to(ConstBytes address) = 0;
};

// One end of a connection. Segments arrive in order, but the last ones may never arrive.
class Connection : NonCopyable {
  public:
    virtual ~Connection() = default;

    [[nodiscard]] virtual std::vector<Byte> address() const = 0;
    // To the other end. Fails with the cause.
    virtual void connect(ConstBytes address) = 0;
    // False if there is no room. The bytes lie in `record`, and stay until they are acknowledged.
    virtual bool send(std::uint64_t prefix, ConstBytes bytes, const RecordBuffer& record) = 0;
    [[nodiscard]] virtual bool has_failed() const = 0;
};

class Connector : public Source {
  public:
    // Fails with the cause, as when the adapter does not show that it grants no remote access.
    virtual std::unique_ptr<Connection> open() = 0;
    // With those that are closed, but that the adapter has yet to let go of.
    [[nodiscard]] virtual std::size_t connections() const = 0;
};

// One port of one adapter.
struct Rail {
    RdmaPort about;
    std::unique_ptr<Connector> connector; // null if it has only datagrams
    std::unique_ptr<Port> port;
};

} // namespace mpisecure::rdma
