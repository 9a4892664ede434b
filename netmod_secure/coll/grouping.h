#pragma once

#include "coll/collective.h"

#include <list>

namespace mpisecure {

// All-to-all and allgather of small blocks, in fewer and larger records between nodes. The
// ranks of a node share out the other nodes' ranks, and each gathers its neighbours' blocks
// for its share. Nobody waits long: a block whose gatherer is late goes by itself, and a
// gatherer sends what it has without those who are late.
class Grouping final : public Collective {
  public:
    Grouping(Messaging& messaging, CommView& comm, const Call& call);

  private:
    struct BlockMessage {
        Rank from = 0;
        bool from_neighbour = false;
        std::vector<Byte> bytes;
        Pending pending = 0;
    };

    bool advance() override;
    void hand_over();
    void collect(Kind kind);
    void take_neighbour_blocks(BlockMessage& incoming);
    void take_gathered_blocks(const BlockMessage& incoming);
    void send_gathered();
    void deliver(Rank origin, Rank from, ConstBytes block);
    template <class BlockOf>
    void send_blocks(Rank to, std::span<const Rank> origins, BlockOf block_of);
    [[nodiscard]] std::size_t neighbour_blocks_size(std::size_t gatherer) const;
    [[nodiscard]] bool patience_is_over() const;

    std::span<const Rank> neighbours_; // this rank too
    std::size_t own_place_;
    std::vector<Rank> distant_; // every so many are one gatherer's share
    std::vector<bool> arrived_;
    std::vector<bool> delivered_;
    std::size_t unannounced_;
    std::size_t neighbours_due_;
    std::size_t blocks_due_;
    bool handed_over_ = false;
    bool own_share_sent_ = false;
    std::list<BlockMessage> messages_;
    std::list<BlockMessage> for_gathering_; // to be forwarded
    std::list<std::vector<Byte>> sent_;
    Pending pending_ = 0;
    Time waiting_since_;
};

} // namespace mpisecure
