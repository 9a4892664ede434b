#pragma once

#include "coll/collective.h"

#include <deque>
#include <list>
#include <map>

namespace mpisecure {

// All-to-all and allgather in order of arrival. A rank announces itself, and serves the
// others as their announcements come. An allgather's block is sealed once for all of them,
// and those on its node open it where it lies.
// An all-to-all's goes under the pair's own seal, except for what could be sealed ahead
// while its rank was late.
class Exchange final : public Collective {
  public:
    // For what is sealed ahead, and so the largest block of an allgather.
    static constexpr std::size_t kBudget = 16 * kMiB;

    Exchange(Messaging& messaging, CommView& comm, const Call& call);

  private:
    using Chunks = std::vector<std::unique_ptr<ForwardedBlock>>;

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
        std::unique_ptr<ForwardedBlock> forwarded;
        Pending pending = 0;
    };
    struct Other {
        bool arrived = false;
        std::size_t forwarded_matched = 0; // in bytes of its block, from the start
        std::size_t plain_matched = 0;     // up to the end
    };

    bool advance() override;
    void note_arrival(Rank rank);
    void start_receives();
    bool finish_receives();
    bool serve(Outgoing& outgoing, bool may_seal);
    bool seal_next_for(Rank destination);
    void seal_ahead();
    // In all that its origin sends.
    [[nodiscard]] std::size_t label_offset(Rank destination, std::size_t offset) const {
        return (one_block_for_all() ? 0 : destination * call_.shape.block) + offset;
    }
    Chunks& sealed_for(Rank destination) {
        return sealed_[one_block_for_all() ? comm_.rank : destination];
    }

    std::size_t chunk_size_ = chunk_size();
    std::vector<Other> others_;
    std::deque<Rank> waiting_;
    std::list<Outgoing> outgoing_;
    std::list<Incoming> incoming_;
    std::map<Rank, Chunks> sealed_;
    std::size_t sealed_bytes_ = 0;
    std::size_t unserved_;
    std::size_t unmatched_; // bytes
    Rank next_late_ = 0;
    Pending notices_ = 0;
    Time busy_at_;
};

} // namespace mpisecure
