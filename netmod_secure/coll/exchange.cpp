#include "coll/exchange.h"

namespace mpisecure {
namespace {

// In each direction. A receiver starts only transfers that their sender has started,
// so neither limit can deadlock.
constexpr std::size_t kMostTransfers = 8;
// Blocks up to this size leave at once, so an announcement would only double their number.
constexpr std::size_t kLargestUnannounced = 16 * kKiB;
// Sealing ahead costs two more copies, so it waits until a rank is really late.
constexpr std::chrono::microseconds kLate(200);

static_assert(Exchange::kBudget + Exchange::kBudget / 1000 <= SharedBlocks::kSize);

} // namespace

Exchange::Exchange(Engine& engine, CommView& comm, const Call& call)
    : Collective(engine, comm, call), others_(comm.size()), unserved_(comm.size() - 1),
      unmatched_(unserved_ * call.shape.block), busy_at_(engine.now()) {
    const bool announced = one_block_for_all() || call.shape.block > kLargestUnannounced;
    others_[comm.rank].arrived = true;
    if (one_block_for_all() && comm.nodes.members(comm.nodes.of(comm.rank)).size() > 1)
        shared_ = engine.shared_blocks().take(shared_offset(call.shape.block) + kTagSize);
    greetings_ = {{{engine.shared_blocks().address(), 0}, {engine.shared_blocks().address(), 1}}};
    for (Rank step = 1; step < comm.size(); ++step) {
        const Rank other = (comm.rank + step) % comm.size();
        if (announced)
            announce_to(other);
        else
            note_arrival(other);
    }
}

Exchange::~Exchange() {
    if (!shared_.empty())
        engine_.shared_blocks().give_back();
}

bool Exchange::advance() {
    take_announcements();
    for (UnexpectedMessage* message = nullptr;
         readers_ != 0 && (message = matched_probe(kAnyRank, {Kind::opened})) != nullptr;
         --readers_)
        receive(*message, Bytes(), notices_);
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
            for (const ForwardedBlock& forwarded : chunks.mapped())
                sealed_bytes_ -= forwarded.size();
        outgoing = outgoing_.erase(outgoing);
    }

    if (cipher_used || !outgoing_.empty() || !incoming_.empty() || !waiting_.empty())
        busy_at_ = engine_.now();
    else if (unserved_ != 0)
        seal_ahead();
    return unserved_ == 0 && unmatched_ == 0 && incoming_.empty() && readers_ == 0 && notices_ == 0;
}

void Exchange::announce_to(Rank other) {
    const Greeting& greeting =
        greetings_[engine_.shared_blocks().of(comm_.world_ranks[other]).empty() ? 0 : 1];
    send(other, {Kind::arrived}, bytes_at(&greeting, greets(other) ? sizeof greeting : 0),
         notices_);
}

void Exchange::take_announcements() {
    while (UnexpectedMessage* message = matched_probe(kAnyRank, {Kind::arrived})) {
        Announcement& news = announced_.emplace_back();
        news.from = source_of(*message);
        receive(*message,
                {reinterpret_cast<Byte*>(&news.greeting), greets(news.from) ? sizeof(Greeting) : 0},
                news.pending);
    }
    announced_.remove_if([this](const Announcement& news) {
        if (news.pending != 0)
            return false;
        note_arrival(news.from);
        engine_.shared_blocks().try_to_map(comm_.world_ranks[news.from], news.greeting.shared);
        if (news.greeting.reads_yours != 0 && !shared_.empty()) {
            others_[news.from].reads_our_block = true;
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
    while (unmatched_ != 0 && incoming_.size() < kMostTransfers) {
        UnexpectedMessage* message = matched_probe(kAnyRank, {Kind::plain});
        const bool sealed = message == nullptr;
        const bool in_shared_block =
            sealed && (message = matched_probe(kAnyRank, {Kind::forwarded})) == nullptr;
        if (in_shared_block && (message = matched_probe(kAnyRank, {Kind::reference})) == nullptr)
            return;
        Incoming& incoming = incoming_.emplace_back();
        incoming.in_shared_block = in_shared_block;
        incoming.from = source_of(*message);
        Other& other = others_[incoming.from];
        const std::size_t size =
            sealed ? std::min(chunk_size_, block - other.forwarded_matched) : message->size;
        if (size == 0 || size > block - other.forwarded_matched - other.plain_matched ||
            (!sealed && other.plain_matched != 0))
            disagree(incoming.from);
        incoming.size = size;
        unmatched_ -= size;
        if (sealed) {
            incoming.offset =
                std::exchange(other.forwarded_matched, other.forwarded_matched + size);
            receive(*message,
                    incoming.forwarded.emplace(engine_.block_pool(), in_shared_block ? 0 : size),
                    incoming.pending);
        } else {
            other.plain_matched = size;
            receive(*message, block_from(incoming.from).last(size), incoming.pending);
        }
    }
}

// True if it has run the cipher.
bool Exchange::finish_receives() {
    bool opened = false;
    incoming_.remove_if([&](const Incoming& incoming) {
        if (incoming.pending != 0 || (incoming.forwarded && std::exchange(opened, true)))
            return false;
        if (incoming.forwarded)
            open_chunk(incoming);
        return true;
    });
    return opened;
}

void Exchange::open_chunk(const Incoming& incoming) {
    ConstBytes in_shared_block;
    if (incoming.in_shared_block) {
        const ConstBytes shared = engine_.shared_blocks().of(comm_.world_ranks[incoming.from]);
        expect(one_block_for_all() && !shared.empty(),
               "it is a block reference for no shared block that we can read");
        in_shared_block = shared.subspan(shared_offset(incoming.offset), incoming.size);
    }
    open(*incoming.forwarded, incoming.from, incoming.from,
         label_offset(comm_.rank, incoming.offset),
         block_from(incoming.from).subspan(incoming.offset, incoming.size), in_shared_block);
    if (incoming.in_shared_block &&
        (others_[incoming.from].read_in_place += incoming.size) == call_.shape.block)
        send(incoming.from, {Kind::opened}, ConstBytes(), notices_);
}

// True if it has run the cipher.
bool Exchange::serve(Outgoing& outgoing, bool may_seal) {
    if (outgoing.all_sent)
        return false;
    const std::size_t block = call_.shape.block;
    const bool sealed_now = one_block_for_all() && may_seal && seal_next_for(outgoing.to);
    if (others_[outgoing.to].reads_our_block)
        while (outgoing.chunks_sent < references_.size())
            send(outgoing.to, {Kind::reference}, references_[outgoing.chunks_sent++],
                 outgoing.pending);
    else if (one_block_for_all() || sealed_.contains(outgoing.to))
        for (const auto& chunks = sealed_for(outgoing.to); outgoing.chunks_sent < chunks.size();)
            send(outgoing.to, {Kind::forwarded}, chunks[outgoing.chunks_sent++], outgoing.pending);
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
    if (shared_.empty())
        chunks.emplace_back(engine_.block_pool(), chunk.size());
    else
        chunks.emplace_back(shared_.subspan(shared_offset(offset), chunk.size() + kTagSize));
    seal(chunks.back(), label_offset(destination, offset), chunk);
    if (!shared_.empty())
        references_.emplace_back(engine_.block_pool(), chunks.back());
    sealed_bytes_ += chunks.back().size();
    return true;
}

void Exchange::seal_ahead() {
    if (one_block_for_all()) {
        seal_next_for(comm_.rank);
        return;
    }
    if (engine_.now() - busy_at_ < kLate || sealed_bytes_ + chunk_size_ > kBudget)
        return;
    // Within a node group, a block costs no cipher.
    while (next_late_ < comm_.size() &&
           (others_[next_late_].arrived ||
            comm_.node_groups.of(next_late_) == comm_.node_groups.of(comm_.rank) ||
            !seal_next_for(next_late_)))
        ++next_late_;
}

} // namespace mpisecure
