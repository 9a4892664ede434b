#pragma once

#include "coll/collective.h"

#include <list>
#include <map>

namespace mpisecure {

// All-to-all and allgather in order of arrival. A rank announces itself, and serves the
// others as their announcements come. An allgather's block is sealed once for all of them,
// and those on its node open it from its shared block if they can.
// An all-to-all's goes under the pair's own seal, except for what could be sealed ahead
// while its rank was late.
class Exchange final : public Collective {
  public:
    // For what is sealed ahead, and so the largest block of an allgather.
    static constexpr std::size_t kBudget = 16 * kMiB;

    Exchange(Engine& engine, CommView& comm, const Call& call);
    ~Exchange() override;

  private:
    // To a rank on the same node, in an allgather: our shared block, and whether we can read
    // theirs.
    struct Greeting {
        SharedBlocks::Address shared;
        Byte reads_yours;
    };
    struct Announcement {
        Rank from = 0;
        Greeting greeting{};
        Pending pending = 0;
    };
    struct Outgoing {
        Rank to = 0;
        std::size_t chunks_sent = 0;
        bool all_sent = false;
        Pending pending = 0;
    };
    struct Incoming {
        Rank from = 0;
        std::size_t offset = 0;
        std::size_t size = 0;
        bool in_shared_block = false;
        std::optional<ForwardedBlock> forwarded;
        Pending pending = 0;
    };
    struct Other {
        bool arrived = false;
        bool reads_our_block = false;
        std::size_t read_in_place = 0;
        std::size_t forwarded_matched = 0; // in bytes of its block, from the start
        std::size_t plain_matched = 0;     // up to the end
    };

    bool advance() override;
    [[nodiscard]] bool greets(Rank other) const {
        return one_block_for_all() && comm_.nodes.of(other) == comm_.nodes.of(comm_.rank);
    }
    void announce_to(Rank other);
    void take_announcements();
    void note_arrival(Rank rank);
    void start_receives();
    bool finish_receives();
    void open_chunk(const Incoming& incoming);
    bool serve(Outgoing& outgoing, bool may_seal);
    bool seal_next_for(Rank destination);
    void seal_ahead();
    // Each chunk has a cache line after it, for its tag.
    [[nodiscard]] std::size_t shared_offset(std::size_t offset) const {
        return offset + offset / chunk_size_ * 64;
    }
    // In all that its origin sends.
    [[nodiscard]] std::size_t label_offset(Rank destination, std::size_t offset) const {
        return (one_block_for_all() ? 0 : destination * call_.shape.block) + offset;
    }
    std::deque<ForwardedBlock>& sealed_for(Rank destination) {
        return sealed_[one_block_for_all() ? comm_.rank : destination];
    }

    std::size_t chunk_size_ = chunk_size();
    std::vector<Other> others_;
    Bytes shared_; // empty unless this call has it
    std::deque<ForwardedBlock> references_;
    std::size_t readers_ = 0; // that have block references, and are not done
    std::array<Greeting, 2> greetings_{};
    std::list<Announcement> announced_;
    std::deque<Rank> waiting_;
    std::list<Outgoing> outgoing_;
    std::list<Incoming> incoming_;
    std::map<Rank, std::deque<ForwardedBlock>> sealed_;
    std::size_t sealed_bytes_ = 0;
    std::size_t unserved_;
    std::size_t unmatched_; // bytes
    Rank next_late_ = 0;
    Pending notices_ = 0;
    Host::Time busy_at_;
};

} // namespace mpisecure
