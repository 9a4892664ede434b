// Carries records between processes: reliably, in any order.
// ucx_fabric.cpp implements it; the protocol tests link a simulation instead.
#pragma once

#include "base/non_copyable.h"
#include "fabric/options.h"
#include "fabric/outgoing_record.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mpisecure {

enum class Protection : bool { sealed, clear };

// Leads to this process, or into a worker that has shared memory alone. Only the fabric
// can make one, and only with Scope::network.
class NodeEndpoint {
    friend class Fabric;
    explicit NodeEndpoint(void* endpoint) : endpoint_(endpoint) {}
    void* endpoint_;
};

// The way to one peer.
struct Link {
    void* endpoint = nullptr;
    std::string transport;
    bool shared_memory = false;
    // The plaintext sizes that suit the transport.
    std::size_t record_size = 0;
    std::size_t short_record_size = record_size;
    std::optional<NodeEndpoint> within_node{}; // then it takes the endpoint's place
};

class Fabric : NonCopyable {
  public:
    struct State;

    // Stands for a record that the fabric has not finished with.
    struct Ticket {
        Bytes buffer; // from the caller, of the record's size

        State* fabric = nullptr;
        OutgoingRecord* unwritten = nullptr;
        bool buffered = false;
    };

    // Called only from within progress() and check_links(), which pass on any exception. It does
    // not send.
    class Listener {
      public:
        // The bytes are as the network gave them, and last until the call returns.
        virtual void record_arrived(ConstBytes record, Protection protection) = 0;
        // `failure` is null if the record left.
        virtual void record_left(Ticket& ticket, const char* failure) = 0;
        // `owner` is what connect() was given.
        virtual void link_failed(void* owner, const std::string& cause) = 0;

      protected:
        ~Listener() = default;
    };

    Fabric(Listener& listener, const FabricOptions& options);
    ~Fabric();

    [[nodiscard]] ConstBytes address() const;
    [[nodiscard]] std::vector<std::string> transports() const;
    static std::string version();

    Link connect(ConstBytes address, void* owner);
    // When nothing on the link has yet to leave.
    void disconnect(const Link& link);

    // Unless the record is in the ticket's buffer already, writes it there or to the
    // transport's own. True if it has left. Otherwise the ticket and its buffer must last
    // until record_left.
    [[nodiscard]] bool send(const Link& link, SealedRecord& record, Ticket& ticket);
    [[nodiscard]] bool send(NodeEndpoint to, ClearRecord& record, Ticket& ticket);

    // Inside record_arrived: makes its bytes last until give_back(), which must come
    // after that call. Null if the transport needs them back.
    void* borrow();
    void give_back(void* borrowed);

    // True if anything happened.
    bool progress();
    // Call six times in each timeout. It takes system calls.
    void check_links();

  private:
    std::unique_ptr<State> state_;
};

} // namespace mpisecure
