#pragma once

#include "coll/comm_view.h"
#include "coll/region.h"
#include "coll/thresholds.h"
#include "protocol/messaging.h"

namespace mpisecure {

// What a call runs on. All of it outlives the call.
struct CallContext {
    Messaging& messaging;
    Datatypes& types;
    CommView& comm;
    const mpisecure_arguments& arguments;
    const Thresholds& thresholds;
    std::uint64_t id; // among the communicator's calls
};

// The id of one start of a persistent call. Those of other calls count from zero.
std::uint64_t persistent_call_id(std::uint64_t request, std::uint64_t start);

enum class MessageKind : std::uint8_t {
    step,   // of a Schedule
    notice, // that its sender has arrived
    block,  // one whole block, for its receiver
    bundle, // see Bundles
    chunk,  // see Relay
};

// Bits that go with a message, or with a block in a bundle.
using Marks = std::uint8_t;
constexpr Marks kNotifiedMark = 1;  // its origin sent notices: see Arrivals
constexpr Marks kPassOnMark = 2;    // it has come from another node, to its gateway
constexpr Marks kLastMark = 4;      // a block's last chunk
constexpr Marks kApartMark = 8;     // on a notice: its sender had to wait in the call before
constexpr Marks kMismatchMark = 16; // its sender has had a block of another size than its place

// The number of transfers that have yet to finish.
using Pending = unsigned;

// One rank's side of one collective call, for the parts of an algorithm. Its messages have a
// context of their own. Each is received only once it has come, so no buffer waits for a late rank.
class Call : public CallContext, NonCopyable {
  public:
    static constexpr auto kAnyKey = static_cast<std::uint32_t>(kAny);

    explicit Call(const CallContext& context)
        : CallContext(context), map(*comm.map), rank(comm.rank), node(map.node_of(rank)) {}

    // A receiver asks for a message by its kind and its key, which is most often the sender.
    struct Label {
        MessageKind kind;
        std::uint32_t key;
        Marks marks = 0;
    };
    void send(Rank to, Label label, const Region& region, Pending& pending);
    void send(Rank to, Label label, ForwardedBlock& chunk, Pending& pending);
    // Null if no such message has come.
    Message* take(MessageKind kind, std::uint32_t key = kAnyKey);
    // For a key that is another rank. Throws Malformed if it is not.
    [[nodiscard]] Rank rank_in(const Message& message) const;
    void receive(Message& message, const Region& region, Pending& pending);
    void receive(Message& message, ForwardedBlock& chunk, Pending& pending);

    static MessageKind kind_of(const Envelope& envelope);

    // Where `origin`'s block goes, and what is to go to `destination`. Empty if there is none.
    [[nodiscard]] Region block_from(Rank origin) const;
    [[nodiscard]] Region block_for(Rank destination) const;
    [[nodiscard]] std::span<const Rank> neighbours() const { return map.members(node); } // and self

    // Ends the job, since the two ranks gave the call different sizes.
    [[noreturn]] void disagree(Rank other) const;
    [[noreturn]] void disagree(const Message& message) const;

    const RankMap& map;
    const Rank rank;
    const Node node;
    bool truncated = false;     // a block did not fit its place
    Time wake_at = Time::max(); // when a step has work even if no message comes

  private:
    [[nodiscard]] Envelope envelope_of(Label label) const;
};

} // namespace mpisecure
