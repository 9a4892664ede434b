#include "coll/grouping.h"

namespace mpisecure {
namespace {

// A few times what a record costs on TCP, which is all that waiting can save.
constexpr std::chrono::microseconds kPatience(100);

} // namespace

Grouping::Grouping(Engine& engine, Team& team, const Call& call)
    : Collective(engine, team, call), neighbours_(team.nodes.members(team.nodes.of(team.rank))),
      own_place_(static_cast<std::size_t>(std::ranges::find(neighbours_, team.rank) -
                                          neighbours_.begin())),
      arrived_(team.size()), delivered_(team.size()), unannounced_(neighbours_.size() - 1),
      parcels_due_(unannounced_), blocks_due_(team.size() - 1), waiting_since_(engine.now()) {
    delivered_[team.rank] = true;
    // From the next rank on, so that not every node starts with the same.
    for (Rank step = 0; step < team.size(); ++step)
        if (const Rank rank = (neighbours_.front() + step) % team.size();
            team.nodes.of(rank) != team.nodes.of(team.rank))
            distant_.push_back(rank);
    for (const Rank neighbour : neighbours_)
        if (neighbour != team.rank)
            send(neighbour, {Kind::arrived}, ConstBytes(), pending_);
}

bool Grouping::patience_is_over() const {
    return engine_.now() - waiting_since_ >= kPatience;
}

bool Grouping::advance() {
    for (Arrival* arrival = nullptr;
         unannounced_ != 0 && (arrival = claim(kAnyRank, {Kind::arrived})) != nullptr;
         --unannounced_) {
        arrived_[source_of(*arrival)] = true;
        receive(*arrival, Bytes(), pending_);
    }
    if (!handed_over_ && (unannounced_ == 0 || patience_is_over()))
        hand_over();
    collect(Kind::parcel);
    collect(Kind::bundle);
    for (auto letter = letters_.begin(); letter != letters_.end();) {
        if (letter->pending != 0) {
            ++letter;
            continue;
        }
        letter->is_parcel ? take_parcel(*letter) : take_bundle(*letter);
        letter = letters_.erase(letter);
    }
    if (handed_over_ && (!own_share_sent_ || !parcels_.empty()) &&
        (parcels_due_ <= unannounced_ || patience_is_over()))
        forward_parcels();
    return own_share_sent_ && parcels_.empty() && unannounced_ == 0 && blocks_due_ == 0 &&
           pending_ == 0;
}

// A parcel is the neighbour's own block, then those for its share. An allgather's are all
// the same, so one byte stands for them.
std::size_t Grouping::parcel_size(std::size_t gatherer) const {
    const std::size_t share =
        (distant_.size() + neighbours_.size() - 1 - gatherer) / neighbours_.size();
    return call_.shape.block + (one_block_for_all() ? 1 : share * call_.shape.block);
}

void Grouping::hand_over() {
    handed_over_ = true;
    waiting_since_ = engine_.now();
    for (std::size_t place = 0; place < neighbours_.size(); ++place) {
        const Rank neighbour = neighbours_[place];
        if (neighbour == team_.rank)
            continue;
        const bool gathers = arrived_[neighbour];
        const Bytes whole = sent_.emplace_back(gathers ? parcel_size(place) : call_.shape.block);
        Writer parcel(whole);
        parcel.put(block_for(neighbour));
        for (std::size_t at = place; at < distant_.size(); at += neighbours_.size()) {
            const ConstBytes block = block_for(distant_[at]);
            if (!gathers)
                send_bundle(distant_[at], std::span(&team_.rank, 1),
                            [=](std::size_t /*index*/) { return block; });
            else if (!one_block_for_all())
                parcel.put(block);
        }
        send(neighbour, {Kind::parcel}, whole, pending_);
    }
}

// A bundle is each origin's rank and block.
template <class BlockOf>
void Grouping::send_bundle(Rank to, std::span<const Rank> origins, BlockOf block_of) {
    Writer bundle(sent_.emplace_back(origins.size() * (sizeof(Rank) + call_.shape.block)));
    for (std::size_t index = 0; index < origins.size(); ++index) {
        bundle.put(origins[index]);
        bundle.put(block_of(index));
    }
    send(to, {Kind::bundle}, bundle.written(), pending_);
}

void Grouping::forward_parcels() {
    const std::size_t block = call_.shape.block;
    std::vector<Rank> origins;
    std::vector<ConstBytes> parcels;
    for (const Letter& parcel : parcels_) {
        origins.push_back(parcel.from);
        parcels.emplace_back(parcel.bytes);
    }
    if (!std::exchange(own_share_sent_, true))
        origins.push_back(team_.rank);
    for (std::size_t at = own_place_, number = 1; at < distant_.size();
         at += neighbours_.size(), ++number)
        send_bundle(distant_[at], origins, [&](std::size_t index) {
            return index == parcels.size()
                       ? block_for(distant_[at])
                       : parcels[index].subspan(one_block_for_all() ? 0 : number * block, block);
        });
    parcels_.clear();
    waiting_since_ = engine_.now();
}

void Grouping::collect(Kind kind) {
    while (Arrival* arrival = claim(kAnyRank, {kind})) {
        if (arrival->size > team_.size() * (sizeof(Rank) + call_.shape.block))
            disagree(source_of(*arrival));
        Letter& letter = letters_.emplace_back();
        letter.from = source_of(*arrival);
        letter.is_parcel = kind == Kind::parcel;
        letter.bytes.resize(arrival->size);
        receive(*arrival, letter.bytes, letter.pending);
    }
}

void Grouping::take_parcel(Letter& letter) {
    const std::size_t size = letter.bytes.size();
    if (parcels_due_-- == 0 || (size != call_.shape.block && size != parcel_size(own_place_)))
        disagree(letter.from);
    deliver(letter.from, letter.from, ConstBytes(letter.bytes).first(call_.shape.block));
    if (size != call_.shape.block)
        parcels_.push_back(std::move(letter));
}

void Grouping::take_bundle(const Letter& letter) {
    if (letter.bytes.size() % (sizeof(Rank) + call_.shape.block) != 0)
        disagree(letter.from);
    for (Reader in(letter.bytes); in.remaining() != 0;) {
        const auto origin = in.get<Rank>();
        deliver(origin, letter.from, in.take(call_.shape.block));
    }
}

void Grouping::deliver(Rank origin, Rank from, ConstBytes block) {
    if (origin >= team_.size() || delivered_[origin])
        disagree(from);
    delivered_[origin] = true;
    --blocks_due_;
    copy_bytes(block, block_from(origin).data());
}

} // namespace mpisecure
