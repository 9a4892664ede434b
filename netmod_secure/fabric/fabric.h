// Carries sealed records between processes: reliably, in any order.
// ucx_fabric.cpp implements it; the protocol tests link a simulation instead.
#pragma once

#include "base/pinned.h"
#include "fabric/sealed_record.h"

#include <chrono>
#include <memory>
#include <string>
#include <vector>

namespace mpisecure {

// The way to one peer.
struct Link {
    void* endpoint = nullptr;
    std::string transport;
    bool shared_memory = false;
    // The plaintext sizes that suit the transport.
    std::size_t record_size = 0;
    std::size_t short_record_size = record_size;
};

class Fabric : Pinned {
  public:
    struct State;

    // Stands for a record that the fabric has not finished with.
    struct Ticket {
        Bytes buffer; // from the caller, of the record's size

        State* fabric = nullptr;
        SealedRecord* unwritten = nullptr;
        bool buffered = false;
    };

    // Called only from within progress() and check_links(), which pass on any exception. It does
    // not send.
    class Listener {
      public:
        // The bytes are as the network gave them, and last until the call returns.
        virtual void record_arrived(ConstBytes record) = 0;
        // `failure` is null if the record left.
        virtual void record_left(Ticket& ticket, const char* failure) = 0;
        // `owner` is what connect() was given.
        virtual void link_failed(void* owner, const std::string& cause) = 0;

      protected:
        ~Listener() = default;
    };

    // A link that has been dead for `timeout` fails.
    Fabric(Listener& listener, std::size_t job_size, std::chrono::seconds timeout);
    ~Fabric();

    [[nodiscard]] ConstBytes address() const;
    [[nodiscard]] std::vector<std::string> transports() const;
    static std::string version();

    Link connect(ConstBytes address, void* owner);
    // When nothing on the link has yet to leave.
    void disconnect(const Link& link);

    // Writes the record, to the ticket's buffer or to the transport's own. True if it has
    // left. Otherwise the ticket and its buffer must last until record_left.
    [[nodiscard]] bool send(const Link& link, SealedRecord& record, Ticket& ticket);

    // True if anything happened.
    bool progress();
    // Call six times in each timeout. It takes system calls.
    void check_links();

  private:
    std::unique_ptr<State> state_;
};

} // namespace mpisecure
