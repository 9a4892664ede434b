#pragma once

#include "coll/call.h"
#include "coll/team.h"
#include "protocol/engine.h"

namespace mpisecure {

using Call = mpisecure_call;

// One rank's part in one collective call. Its messages have a context of their own, and it
// receives each only once that has come, so that no buffer waits for a late rank.
class Collective : Pinned {
  public:
    virtual ~Collective() = default;

    // Call between rounds of progress. True once it has finished.
    bool step();

  protected:
    enum class Kind : std::uint8_t { arrived, plain, cargo, parcel, bundle, ticket, opened };
    struct Tag {
        Kind kind;
        std::uint64_t serial = 0;
    };
    // The number of transfers that have yet to finish.
    using Pending = unsigned;

    static constexpr auto kAnyRank = static_cast<Rank>(kAny);

    Collective(Engine& engine, Team& team, const Call& call);

    // Each step runs the cipher at most once, so that transfers go on meanwhile.
    virtual bool advance() = 0;

    void send(Rank to, Tag tag, ConstBytes bytes, Pending& pending);
    void send(Rank to, Tag tag, const Cargo& cargo, Pending& pending);
    // Null if no such message has come.
    Arrival* claim(Rank from, Tag tag);
    // These two fail unless the message is of that size.
    void receive(Arrival& claimed, Bytes bytes, Pending& pending);
    void receive(Arrival& claimed, Cargo& cargo, Pending& pending);

    void seal(Cargo& cargo, std::size_t offset, ConstBytes plaintext);
    void open(const Cargo& cargo, Rank from, Rank origin, std::size_t offset, Bytes plaintext,
              ConstBytes shelved = {});

    static Rank source_of(const Arrival& arrival) {
        return static_cast<Rank>(arrival.envelope.source);
    }
    // Chunks are small enough to pipeline, and large enough to repay their handshake.
    [[nodiscard]] std::size_t chunk_size() const;
    [[nodiscard]] Bytes block_from(Rank origin) const;
    [[nodiscard]] ConstBytes block_for(Rank destination) const;
    [[nodiscard]] bool one_block_for_all() const {
        return call_.shape.collective != MPISECURE_ALLTOALL;
    }
    [[noreturn]] void disagree(Rank other) const;

    Engine& engine_;
    Team& team_;
    const Call call_;

  private:
    [[nodiscard]] Envelope envelope_of(Rank source, Tag tag) const;

    std::uint64_t number_;
};

} // namespace mpisecure
