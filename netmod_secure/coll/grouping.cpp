#include "coll/grouping.h"

#include <utility>

namespace mpisecure {
namespace {

// Waiting for a neighbour saves one record at best, so wait only a few times its cost on TCP.
constexpr std::chrono::microseconds kPatience(100);

} // namespace

Grouping::Grouping(Messaging& messaging, CommView& comm, const Call& call)
    : Collective(messaging, comm, call), neighbours_(comm.nodes.members(comm.nodes.of(comm.rank))),
      own_place_(static_cast<std::size_t>(std::ranges::find(neighbours_, comm.rank) -
                                          neighbours_.begin())),
      arrived_(comm.size()), delivered_(comm.size()), unannounced_(neighbours_.size() - 1),
      neighbours_due_(unannounced_), blocks_due_(comm.size() - 1), waiting_since_(messaging.now()) {
    delivered_[comm.rank] = true;
    // From the next rank on, so that not every node starts with the same.
    for (Rank step = 0; step < comm.size(); ++step)
        if (const Rank rank = (neighbours_.front() + step) % comm.size();
            comm.nodes.of(rank) != comm.nodes.of(comm.rank))
            distant_.push_back(rank);
    for (const Rank neighbour : neighbours_)
        if (neighbour != comm.rank)
            send(neighbour, {Kind::arrived}, ConstBytes(), pending_);
}

bool Grouping::patience_is_over() const {
    return messaging_.now() - waiting_since_ >= kPatience;
}

bool Grouping::advance() {
    for (Message* message = nullptr;
         unannounced_ != 0 && (message = matched_probe(kAnyRank, {Kind::arrived})) != nullptr;
         --unannounced_) {
        arrived_[source_of(*message)] = true;
        receive(*message, Bytes(), pending_);
    }
    if (!handed_over_ && (unannounced_ == 0 || patience_is_over()))
        hand_over();
    collect(Kind::neighbour_blocks);
    collect(Kind::gathered_blocks);
    for (auto incoming = messages_.begin(); incoming != messages_.end();) {
        if (incoming->pending != 0) {
            ++incoming;
            continue;
        }
        incoming->from_neighbour ? take_neighbour_blocks(*incoming)
                                 : take_gathered_blocks(*incoming);
        incoming = messages_.erase(incoming);
    }
    if (handed_over_ && (!own_share_sent_ || !for_gathering_.empty()) &&
        (neighbours_due_ <= unannounced_ || patience_is_over()))
        send_gathered();
    return own_share_sent_ && for_gathering_.empty() && unannounced_ == 0 && blocks_due_ == 0 &&
           pending_ == 0;
}

// A message to a neighbour is the neighbour's own block, then those for its share. An allgather's
// are all the same, so one byte stands for them.
std::size_t Grouping::neighbour_blocks_size(std::size_t gatherer) const {
    const std::size_t share =
        (distant_.size() + neighbours_.size() - 1 - gatherer) / neighbours_.size();
    return call_.shape.block + (one_block_for_all() ? 1 : share * call_.shape.block);
}

void Grouping::hand_over() {
    handed_over_ = true;
    waiting_since_ = messaging_.now();
    for (std::size_t place = 0; place < neighbours_.size(); ++place) {
        const Rank neighbour = neighbours_[place];
        if (neighbour == comm_.rank)
            continue;
        const bool gathers = arrived_[neighbour];
        const Bytes whole =
            sent_.emplace_back(gathers ? neighbour_blocks_size(place) : call_.shape.block);
        Writer neighbour_blocks(whole);
        neighbour_blocks.put(block_for(neighbour));
        for (std::size_t at = place; at < distant_.size(); at += neighbours_.size()) {
            const ConstBytes block = block_for(distant_[at]);
            if (!gathers)
                send_blocks(distant_[at], std::span(&comm_.rank, 1),
                            [=](std::size_t /*index*/) { return block; });
            else if (!one_block_for_all())
                neighbour_blocks.put(block);
        }
        send(neighbour, {Kind::neighbour_blocks}, whole, pending_);
    }
}

// A message of gathered blocks is each origin's rank and block.
template <class BlockOf>
void Grouping::send_blocks(Rank to, std::span<const Rank> origins, BlockOf block_of) {
    Writer gathered_blocks(sent_.emplace_back(origins.size() * (sizeof(Rank) + call_.shape.block)));
    for (std::size_t index = 0; index < origins.size(); ++index) {
        gathered_blocks.put(origins[index]);
        gathered_blocks.put(block_of(index));
    }
    send(to, {Kind::gathered_blocks}, gathered_blocks.written(), pending_);
}

void Grouping::send_gathered() {
    const std::size_t block = call_.shape.block;
    std::vector<Rank> origins;
    std::vector<ConstBytes> for_gathering;
    for (const BlockMessage& neighbour_blocks : for_gathering_) {
        origins.push_back(neighbour_blocks.from);
        for_gathering.emplace_back(neighbour_blocks.bytes);
    }
    if (!std::exchange(own_share_sent_, true))
        origins.push_back(comm_.rank);
    for (std::size_t at = own_place_, number = 1; at < distant_.size();
         at += neighbours_.size(), ++number)
        send_blocks(distant_[at], origins, [&](std::size_t index) {
            return index == for_gathering.size()
                       ? block_for(distant_[at])
                       : for_gathering[index].subspan(one_block_for_all() ? 0 : number * block,
                                                      block);
        });
    for_gathering_.clear();
    waiting_since_ = messaging_.now();
}

void Grouping::collect(Kind kind) {
    while (Message* message = matched_probe(kAnyRank, {kind})) {
        if (message->size > comm_.size() * (sizeof(Rank) + call_.shape.block))
            disagree(source_of(*message));
        BlockMessage& incoming = messages_.emplace_back();
        incoming.from = source_of(*message);
        incoming.from_neighbour = kind == Kind::neighbour_blocks;
        incoming.bytes.resize(message->size);
        receive(*message, incoming.bytes, incoming.pending);
    }
}

void Grouping::take_neighbour_blocks(BlockMessage& incoming) {
    const std::size_t size = incoming.bytes.size();
    if (neighbours_due_-- == 0 ||
        (size != call_.shape.block && size != neighbour_blocks_size(own_place_)))
        disagree(incoming.from);
    deliver(incoming.from, incoming.from, ConstBytes(incoming.bytes).first(call_.shape.block));
    if (size != call_.shape.block)
        for_gathering_.push_back(std::move(incoming));
}

void Grouping::take_gathered_blocks(const BlockMessage& incoming) {
    if (incoming.bytes.size() % (sizeof(Rank) + call_.shape.block) != 0)
        disagree(incoming.from);
    for (Reader in(incoming.bytes); in.remaining() != 0;) {
        const auto origin = in.get<Rank>();
        deliver(origin, incoming.from, in.take(call_.shape.block));
    }
}

void Grouping::deliver(Rank origin, Rank from, ConstBytes block) {
    if (origin >= comm_.size() || delivered_[origin])
        disagree(from);
    delivered_[origin] = true;
    --blocks_due_;
    copy_bytes(block, block_from(origin).data());
}

} // namespace mpisecure
