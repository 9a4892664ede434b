#include "coll/exchange.h"

namespace mpisecure {
namespace {

// In each direction. A receiver takes up only transfers whose sender is at work on them,
// so neither limit can deadlock.
constexpr std::size_t kMostTransfers = 8;
// Blocks up to this size leave at once, so an announcement would only double their number.
constexpr std::size_t kLargestUnannounced = 16 * kKiB;
// Sealing ahead costs two more copies, so it waits until a rank is really late.
constexpr std::chrono::microseconds kLate(200);

static_assert(Exchange::kBudget + Exchange::kBudget / 1000 <= Shelves::kSize);

} // namespace

Exchange::Exchange(Engine& engine, Team& team, const Call& call)
    : Collective(engine, team, call), others_(team.size()), unserved_(team.size() - 1),
      unclaimed_(unserved_ * call.shape.block), busy_at_(engine.now()) {
    const bool announced = one_block_for_all() || call.shape.block > kLargestUnannounced;
    others_[team.rank].arrived = true;
    if (one_block_for_all() && team.nodes.members(team.nodes.of(team.rank)).size() > 1)
        shelf_ = engine.shelves().take(shelf_offset(call.shape.block) + kTagSize);
    greetings_ = {{{engine.shelves().address(), 0}, {engine.shelves().address(), 1}}};
    for (Rank step = 1; step < team.size(); ++step) {
        const Rank other = (team.rank + step) % team.size();
        if (announced)
            announce_to(other);
        else
            note_arrival(other);
    }
}

Exchange::~Exchange() {
    if (!shelf_.empty())
        engine_.shelves().give_back();
}

bool Exchange::advance() {
    take_announcements();
    for (Arrival* arrival = nullptr;
         readers_ != 0 && (arrival = claim(kAnyRank, {Kind::opened})) != nullptr; --readers_)
        receive(*arrival, Bytes(), notices_);
    start_receives();
    bool cipher_used = finish_receives();

    for (; !waiting_.empty() && outgoing_.size() < kMostTransfers; waiting_.pop_front())
        outgoing_.emplace_back().to = waiting_.front();
    for (auto outgoing = outgoing_.begin(); outgoing != outgoing_.end();) {
        cipher_used = serve(*outgoing, !cipher_used) || cipher_used;
        if (!outgoing->all_sent || outgoing->pending != 0) {
            ++outgoing;
            continue;
        }
        --unserved_;
        if (const auto chunks = sealed_.extract(outgoing->to))
            for (const Cargo& cargo : chunks.mapped())
                sealed_bytes_ -= cargo.size();
        outgoing = outgoing_.erase(outgoing);
    }

    if (cipher_used || !outgoing_.empty() || !incoming_.empty() || !waiting_.empty())
        busy_at_ = engine_.now();
    else if (unserved_ != 0)
        seal_ahead();
    return unserved_ == 0 && unclaimed_ == 0 && incoming_.empty() && readers_ == 0 && notices_ == 0;
}

void Exchange::announce_to(Rank other) {
    const Greeting& greeting =
        greetings_[engine_.shelves().of(team_.world_ranks[other]).empty() ? 0 : 1];
    send(other, {Kind::arrived}, bytes_at(&greeting, greets(other) ? sizeof greeting : 0),
         notices_);
}

void Exchange::take_announcements() {
    while (Arrival* arrival = claim(kAnyRank, {Kind::arrived})) {
        Announcement& news = announced_.emplace_back();
        news.from = source_of(*arrival);
        receive(*arrival,
                {reinterpret_cast<Byte*>(&news.greeting), greets(news.from) ? sizeof(Greeting) : 0},
                news.pending);
    }
    announced_.remove_if([this](const Announcement& news) {
        if (news.pending != 0)
            return false;
        note_arrival(news.from);
        engine_.shelves().try_to_map(team_.world_ranks[news.from], news.greeting.shelf);
        if (news.greeting.reads_yours != 0 && !shelf_.empty()) {
            others_[news.from].reads_our_shelf = true;
            ++readers_;
        }
        return true;
    });
}

void Exchange::note_arrival(Rank rank) {
    if (std::exchange(others_[rank].arrived, true))
        disagree(rank);
    waiting_.push_back(rank);
}

void Exchange::start_receives() {
    const std::size_t block = call_.shape.block;
    while (unclaimed_ != 0 && incoming_.size() < kMostTransfers) {
        Arrival* arrival = claim(kAnyRank, {Kind::plain});
        const bool sealed = arrival == nullptr;
        const bool shelved = sealed && (arrival = claim(kAnyRank, {Kind::cargo})) == nullptr;
        if (shelved && (arrival = claim(kAnyRank, {Kind::ticket})) == nullptr)
            return;
        Incoming& incoming = incoming_.emplace_back();
        incoming.shelved = shelved;
        incoming.from = source_of(*arrival);
        Other& other = others_[incoming.from];
        const std::size_t size =
            sealed ? std::min(chunk_size_, block - other.cargo_claimed) : arrival->size;
        if (size == 0 || size > block - other.cargo_claimed - other.plain_claimed ||
            (!sealed && other.plain_claimed != 0))
            disagree(incoming.from);
        incoming.size = size;
        unclaimed_ -= size;
        if (sealed) {
            incoming.offset = std::exchange(other.cargo_claimed, other.cargo_claimed + size);
            receive(*arrival, incoming.cargo.emplace(engine_.cargo_pool(), shelved ? 0 : size),
                    incoming.pending);
        } else {
            other.plain_claimed = size;
            receive(*arrival, block_from(incoming.from).last(size), incoming.pending);
        }
    }
}

// True if it has run the cipher.
bool Exchange::finish_receives() {
    bool opened = false;
    incoming_.remove_if([&](const Incoming& incoming) {
        if (incoming.pending != 0 || (incoming.cargo && std::exchange(opened, true)))
            return false;
        if (incoming.cargo)
            open_chunk(incoming);
        return true;
    });
    return opened;
}

void Exchange::open_chunk(const Incoming& incoming) {
    ConstBytes shelved;
    if (incoming.shelved) {
        const ConstBytes shelf = engine_.shelves().of(team_.world_ranks[incoming.from]);
        expect(one_block_for_all() && !shelf.empty(),
               "it is a ticket for no shelf that we can read");
        shelved = shelf.subspan(shelf_offset(incoming.offset), incoming.size);
    }
    open(*incoming.cargo, incoming.from, incoming.from, label_offset(team_.rank, incoming.offset),
         block_from(incoming.from).subspan(incoming.offset, incoming.size), shelved);
    if (incoming.shelved &&
        (others_[incoming.from].taken_from_shelf += incoming.size) == call_.shape.block)
        send(incoming.from, {Kind::opened}, ConstBytes(), notices_);
}

// True if it has run the cipher.
bool Exchange::serve(Outgoing& outgoing, bool may_seal) {
    if (outgoing.all_sent)
        return false;
    const std::size_t block = call_.shape.block;
    const bool sealed_now = one_block_for_all() && may_seal && seal_next_for(outgoing.to);
    if (others_[outgoing.to].reads_our_shelf)
        while (outgoing.chunks_sent < tickets_.size())
            send(outgoing.to, {Kind::ticket}, tickets_[outgoing.chunks_sent++], outgoing.pending);
    else if (one_block_for_all() || sealed_.contains(outgoing.to))
        for (const auto& chunks = sealed_for(outgoing.to); outgoing.chunks_sent < chunks.size();)
            send(outgoing.to, {Kind::cargo}, chunks[outgoing.chunks_sent++], outgoing.pending);
    const std::size_t sent = outgoing.chunks_sent * chunk_size_;
    if (!one_block_for_all() && sent < block)
        send(outgoing.to, {Kind::plain}, block_for(outgoing.to).subspan(sent), outgoing.pending);
    outgoing.all_sent = !one_block_for_all() || sent >= block;
    return sealed_now;
}

bool Exchange::seal_next_for(Rank destination) {
    auto& chunks = sealed_for(destination);
    const std::size_t offset = chunks.size() * chunk_size_;
    if (offset >= call_.shape.block)
        return false;
    const ConstBytes rest = block_for(destination).subspan(offset);
    const ConstBytes chunk = rest.first(std::min(rest.size(), chunk_size_));
    if (shelf_.empty())
        chunks.emplace_back(engine_.cargo_pool(), chunk.size());
    else
        chunks.emplace_back(shelf_.subspan(shelf_offset(offset), chunk.size() + kTagSize));
    seal(chunks.back(), label_offset(destination, offset), chunk);
    if (!shelf_.empty())
        tickets_.emplace_back(engine_.cargo_pool(), chunks.back());
    sealed_bytes_ += chunks.back().size();
    return true;
}

void Exchange::seal_ahead() {
    if (one_block_for_all()) {
        seal_next_for(team_.rank);
        return;
    }
    if (engine_.now() - busy_at_ < kLate || sealed_bytes_ + chunk_size_ > kBudget)
        return;
    // Within a circle, a block costs no cipher.
    while (next_late_ < team_.size() &&
           (others_[next_late_].arrived ||
            team_.circles.of(next_late_) == team_.circles.of(team_.rank) ||
            !seal_next_for(next_late_)))
        ++next_late_;
}

} // namespace mpisecure
