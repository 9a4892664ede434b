#pragma once

#include "coll/collective.h"

#include <list>
#include <map>

namespace mpisecure {

// All-to-all and allgather in order of arrival. A rank announces itself, and serves the
// others as their announcements come. An allgather's block is sealed once for all of them,
// and those on its node open it from its shelf if they can.
// An all-to-all's goes under the pair's own seal, except for what could be sealed ahead
// while its rank was late.
class Exchange final : public Collective {
  public:
    // For what is sealed ahead, and so the largest block of an allgather.
    static constexpr std::size_t kBudget = 16 * kMiB;

    Exchange(Engine& engine, Team& team, const Call& call);
    ~Exchange() override;

  private:
    // To a rank on the same node, in an allgather: our shelf, and whether we can read theirs.
    struct Greeting {
        Shelves::Address shelf;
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
        bool shelved = false;
        std::optional<Cargo> cargo;
        Pending pending = 0;
    };
    struct Other {
        bool arrived = false;
        bool reads_our_shelf = false;
        std::size_t taken_from_shelf = 0;
        std::size_t cargo_claimed = 0; // in bytes of its block, from the start
        std::size_t plain_claimed = 0; // up to the end
    };

    bool advance() override;
    [[nodiscard]] bool greets(Rank other) const {
        return one_block_for_all() && team_.nodes.of(other) == team_.nodes.of(team_.rank);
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
    [[nodiscard]] std::size_t shelf_offset(std::size_t offset) const {
        return offset + offset / chunk_size_ * 64;
    }
    // In all that its origin sends.
    [[nodiscard]] std::size_t label_offset(Rank destination, std::size_t offset) const {
        return (one_block_for_all() ? 0 : destination * call_.shape.block) + offset;
    }
    std::deque<Cargo>& sealed_for(Rank destination) {
        return sealed_[one_block_for_all() ? team_.rank : destination];
    }

    std::size_t chunk_size_ = chunk_size();
    std::vector<Other> others_;
    Bytes shelf_; // empty unless this call has it
    std::deque<Cargo> tickets_;
    std::size_t readers_ = 0; // that have tickets, and are not done
    std::array<Greeting, 2> greetings_{};
    std::list<Announcement> announced_;
    std::deque<Rank> waiting_;
    std::list<Outgoing> outgoing_;
    std::list<Incoming> incoming_;
    std::map<Rank, std::deque<Cargo>> sealed_;
    std::size_t sealed_bytes_ = 0;
    std::size_t unserved_;
    std::size_t unclaimed_; // bytes
    Rank next_late_ = 0;
    Pending notices_ = 0;
    Host::Time busy_at_;
};

} // namespace mpisecure
