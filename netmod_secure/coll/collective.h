#pragma once

#include "coll/call.h"
#include "coll/comm_view.h"
#include "protocol/engine.h"

namespace mpisecure {

using Call = mpisecure_call;

// One rank's part in one collective call. Its messages have a context of their own, and it
// receives each only once that has come, so that no buffer waits for a late rank.
class Collective : NonCopyable {
  public:
    virtual ~Collective() = default;

    // Call between rounds of progress. True once it has finished.
    bool step();

  protected:
    enum class Kind : std::uint8_t {
        arrived,
        plain,
        forwarded,
        neighbour_blocks,
        gathered_blocks,
        reference,
        opened
    };
    struct Tag {
        Kind kind;
        std::uint64_t serial = 0;
    };
    // The number of transfers that have yet to finish.
    using Pending = unsigned;

    static constexpr auto kAnyRank = static_cast<Rank>(kAny);

    Collective(Engine& engine, CommView& comm, const Call& call);

    // Each step runs the cipher at most once, so that transfers go on meanwhile.
    virtual bool advance() = 0;

    void send(Rank to, Tag tag, ConstBytes bytes, Pending& pending);
    void send(Rank to, Tag tag, const ForwardedBlock& forwarded, Pending& pending);
    // Null if no such message has come.
    UnexpectedMessage* matched_probe(Rank from, Tag tag);
    // These two fail unless the message is of that size.
    void receive(UnexpectedMessage& matched, Bytes bytes, Pending& pending);
    void receive(UnexpectedMessage& matched, ForwardedBlock& forwarded, Pending& pending);

    void seal(ForwardedBlock& forwarded, std::size_t offset, ConstBytes plaintext);
    void open(const ForwardedBlock& forwarded, Rank from, Rank origin, std::size_t offset,
              Bytes plaintext, ConstBytes in_shared_block = {});

    static Rank source_of(const UnexpectedMessage& message) {
        return static_cast<Rank>(message.envelope.source);
    }
    // Small enough to pipeline, and large enough that the RTS and CTS of each cost little.
    [[nodiscard]] std::size_t chunk_size() const;
    [[nodiscard]] Bytes block_from(Rank origin) const;
    [[nodiscard]] ConstBytes block_for(Rank destination) const;
    [[nodiscard]] bool one_block_for_all() const {
        return call_.shape.collective != MPISECURE_ALLTOALL;
    }
    [[noreturn]] void disagree(Rank other) const;

    Engine& engine_;
    CommView& comm_;
    const Call call_;

  private:
    [[nodiscard]] Envelope envelope_of(Rank source, Tag tag) const;

    std::uint64_t number_;
};

} // namespace mpisecure
