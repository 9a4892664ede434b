#pragma once

#include "coll/call.h"
#include "coll/comm_view.h"
#include "coll/size_check.h"
#include "protocol/messaging.h"

#include <set>

namespace mpisecure {

struct Call : mpisecure_call {
    std::uint64_t number = 0; // among the communicator's broadcasts, allgathers and all-to-alls
    std::optional<SizeClaim> claim{};
};

// One rank's part in one collective call. Its messages have a context of their own, and it
// receives each only once that has come, so that no buffer waits for a late rank.
class Collective : NonCopyable {
  public:
    virtual ~Collective() = default;

    // Call between rounds of progress. True once it has finished.
    bool step();

  protected:
    enum class Kind : std::uint8_t { arrived, plain, forwarded, neighbour_blocks, gathered_blocks };
    struct Tag {
        Kind kind;
        std::uint64_t serial = 0;
    };
    // The number of transfers that have yet to finish.
    using Pending = unsigned;

    static constexpr auto kAnyRank = static_cast<Rank>(kAny);

    Collective(Messaging& messaging, CommView& comm, const Call& call);

    // Each step runs the cipher at most once, so that transfers go on meanwhile.
    virtual bool advance() = 0;
    // The ranks that it may be waiting for, and perhaps its own. By default, all.
    [[nodiscard]] virtual std::vector<Rank> partners() const;

    void send(Rank to, Tag tag, ConstBytes bytes, Pending& pending);
    void send(Rank to, Tag tag, ForwardedBlock& forwarded, Pending& pending);
    // Null if no such message has come.
    Message* matched_probe(Rank from, Tag tag);
    // These two fail unless the message is of that size.
    void receive(Message& matched, Bytes bytes, Pending& pending);
    void receive(Message& matched, ForwardedBlock& forwarded, Pending& pending);

    void seal(ForwardedBlock& forwarded, std::size_t offset, ConstBytes plaintext);
    void open(const ForwardedBlock& forwarded, Rank from, Rank origin, std::size_t offset,
              Bytes plaintext);

    static Rank source_of(const Message& message) {
        return static_cast<Rank>(message.envelope.source);
    }
    // Small enough to pipeline, and large enough that the RTS and CTS of each cost little.
    [[nodiscard]] std::size_t chunk_size() const;
    [[nodiscard]] Bytes block_from(Rank origin) const;
    [[nodiscard]] ConstBytes block_for(Rank destination) const;
    [[nodiscard]] bool one_block_for_all() const {
        return call_.shape.collective != MPISECURE_ALLTOALL;
    }
    [[nodiscard]] bool is_on_this_node(Rank other) const {
        return comm_.nodes.of(other) == comm_.nodes.of(comm_.rank);
    }
    [[noreturn]] void disagree(Rank other) const;

    Messaging& messaging_;
    CommView& comm_;
    const Call call_;

  private:
    [[nodiscard]] Envelope envelope_of(Rank source, Tag tag) const;
    void claim_size();
    static Completion count_in(Pending& pending);

    Time claim_at_;
    std::set<Rank> claimed_to_;
};

} // namespace mpisecure
