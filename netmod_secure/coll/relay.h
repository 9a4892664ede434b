#pragma once

#include "coll/call.h"

#include <functional>
#include <list>
#include <map>

namespace mpisecure {

// Moves long blocks as streams of chunks. The origin seals each chunk once. Other ranks pass it on
// still sealed, in shared memory if it goes to their own node, and open it where it lies.
class Relay : NonCopyable {
  public:
    struct Hop {
        Rank to;
        Marks marks = 0;
    };
    // What this rank does with another's block.
    struct Route {
        Region place;
        std::vector<Hop> onward{};
        bool may_be_shorter = false;
    };
    // Called at a block's first chunk.
    using Router = std::function<Route(Rank origin, Marks marks)>;

    // Each of the three roles may hold `most_chunks`, and each stream one at any time.
    Relay(Call& call, std::size_t most_chunks, Router router)
        : call_(call), most_chunks_(most_chunks), router_(std::move(router)) {}

    // Begins a stream of this rank's own. Its chunks are kept for `hops_to_come` more hops.
    void originate(const Region& block, std::vector<Hop> hops, std::size_t hops_to_come = 0,
                   std::size_t least_chunks = 1);
    // For the stream that began last.
    void add_hop(Hop hop);

    // Runs the cipher for at most one batch of chunks. True if it did anything.
    bool advance();
    [[nodiscard]] bool is_idle() const { return streams_.empty(); }
    // Whether another stream of its own could be sealed now.
    [[nodiscard]] bool has_room() const { return held_[origin_role] < most_chunks_; }

    static std::size_t chunk_size(std::size_t block, std::size_t least_chunks);

  private:
    // A role waits only for those after it, so their limits cannot deadlock.
    enum Role : std::uint8_t { origin_role, gateway_role, leaf_role };

    struct Chunk {
        std::unique_ptr<ForwardedBlock> block;
        std::uint32_t sender = 0;
        bool last = false;
        bool ciphered = false; // sealed or opened
        Pending receiving = 0;
        Pending sending = 0;
        std::size_t hops_served = 0;
    };
    struct Stream {
        Role role = leaf_role;
        Rank origin = 0;
        std::vector<Hop> hops;
        std::size_t hops_to_come = 0;
        std::list<Chunk> chunks;
        bool ended = false; // its last chunk is among them, or has been

        std::optional<Packer> source;
        std::size_t chunk_size = 0;

        std::optional<Unpacker> destination;
        std::list<Message*> offered;
        std::size_t unreceived = 0;
        bool may_be_shorter = false;
    };

    bool take_offers();
    bool accept(Stream& stream);
    bool pass_on(Stream& stream);
    bool open_batch();
    bool seal_batch();
    void retire();
    [[nodiscard]] bool may_add_chunk(const Stream& stream) const {
        return stream.chunks.empty() || held_.at(stream.role) < most_chunks_;
    }
    Chunk& add_chunk(Stream& stream, std::size_t size);
    [[nodiscard]] BlockLabel label_of(const Stream& stream, std::size_t offset) const {
        return {call_.comm.context, call_.id, stream.origin, offset};
    }

    Call& call_;
    std::size_t most_chunks_;
    Router router_;
    std::list<Stream> streams_;
    std::map<Rank, Stream*> incoming_; // until their last offer
    Stream* latest_own_ = nullptr;
    std::array<std::size_t, 3> held_{};
    std::size_t bytes_ = 0; // of all streams so far
};

} // namespace mpisecure
