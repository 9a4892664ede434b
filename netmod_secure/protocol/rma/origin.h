#pragma once

#include "protocol/receive/receiver.h"
#include "protocol/rma/pieces.h"

namespace mpisecure::rma {

class Origin;

// An access that is not small and plain, has a request, or has to wait for its turn.
struct Operation : ListNode {
    std::uint32_t id = 0;
    Origin* origin = nullptr;
    Target* target = nullptr;
    Outstanding outstanding;
    std::optional<Pieces> pieces;
    Completion completion{};
    // A stream's result has its place when it is asked for, but the others' only when they come.
    std::size_t inline_fetches = 0;
    std::size_t streams = 0;
    bool is_refused = false;
};

// The origin's side, towards targets that are not mapped: sends operations as far as the limits
// allow, and takes the answers. It never waits. The on_ functions throw Malformed.
class Origin : NonCopyable {
  public:
    Origin(WindowTable& windows, Sender& sender, Receiver& receiver, Upcalls& upcalls,
           Counters& counters)
        : windows_(windows), sender_(sender), receiver_(receiver), upcalls_(upcalls),
          counters_(counters) {}

    // `offset` is where the displacement leads. The first is false unless it has copied the
    // operand. The second releases the layouts.
    bool try_send(Target& target, const PlainAccess& access, std::uint64_t offset);
    void start(Target& target, const Access& access, std::uint64_t offset, Completion completion);
    // These go ahead of any unsent operations, and are gathered.
    void send_sync(Target& target, Sync::Step step);
    void send_gathered(Target& target) { sender_.wake(*target.peer); }

    [[nodiscard]] bool has_unsent() const { return !behind_.empty(); }
    // Between polls. True if it has sent any.
    bool send_unsent();

    void on_reply(Peer& from, Reader& in);
    void on_refusal(Peer& from, const Refusal& refusal);
    void on_sync(Peer& from, const Sync& sync);

    [[nodiscard]] bool has_transfers() const { return operations_.in_use() != finished_.size(); }
    [[nodiscard]] bool has_finished() const { return finished_.size() != 0; }
    // True if it has reported any.
    bool report_finished(Caller caller);

  private:
    // A piece whose result has yet to come.
    struct Fetch {
        std::uint32_t id = 0;
        std::uint32_t size = 0;
        std::uint32_t cost = 0;
        Target* target = nullptr;
        Operation* operation = nullptr;
        Byte* result = nullptr; // or else the operation's cursor has the place
        Fetch* repeat = nullptr;
        bool is_awaited = true; // a reply may name it
    };

    // What try_send() sent last, for the next to repeat.
    struct Latest {
        std::uint64_t frames = 0; // the sender's count of them then
        const Target* target = nullptr;
        std::uint64_t effect = 0;
        std::size_t size = 0;
        std::uint64_t offset = 0;
        std::uint8_t repeats = 0;
        std::size_t after_count = 0; // the bytes that follow the frame's count of repeats
        Fetch* fetch = nullptr;
    };

    static bool may_send(const Target& target, std::size_t frame_size);
    Writer add_piece(Target& target, Effect effect, const Run& run, const RunList* scattered,
                     Operation* operation, Byte* result);
    Bytes repeat_piece(Target& target, const PlainAccess& access, std::uint64_t offset);
    Fetch& add_fetch(Target& target, std::uint8_t action, std::size_t size, Operation* operation,
                     Byte* result);
    void send_if_due(Target& target, bool is_awaited);
    bool send_pieces(Target& target);
    void add_next_piece(Operation& operation);
    static std::size_t stream_size(Operation& operation);
    void add_stream(Operation& operation, std::size_t size);
    Fetch& answered(const Peer& from, std::uint32_t id);
    void end_fetch(Fetch& fetch);
    void finish_if_done(Operation& operation);

    WindowTable& windows_;
    Sender& sender_;
    Receiver& receiver_;
    Upcalls& upcalls_;
    Counters& counters_;
    Latest latest_;
    RunList runs_;
    Slab<Operation> operations_;
    Slab<Fetch> fetches_;
    List<Target> behind_;
    Finished<Operation> finished_;
};

} // namespace mpisecure::rma
