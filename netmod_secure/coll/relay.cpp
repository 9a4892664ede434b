#include "coll/relay.h"

namespace mpisecure {

// Small enough to pipeline, and large enough that the RTS and CTS of each cost little.
std::size_t Relay::chunk_size(std::size_t block, std::size_t least_chunks) {
    constexpr std::size_t kMost = ForwardedBlock::kLargestChunk / kCacheLine * kCacheLine;
    const std::size_t chunks =
        std::max((block + kMost - 1) / kMost, std::min(least_chunks, block / (32 * kKiB)));
    return (block + chunks * kCacheLine - 1) / (chunks * kCacheLine) * kCacheLine;
}

void Relay::originate(const Region& block, std::vector<Hop> hops, std::size_t hops_to_come,
                      std::size_t least_chunks) {
    Stream& stream = *(latest_own_ = &streams_.emplace_back());
    stream.role = origin_role;
    stream.origin = call_.rank;
    stream.hops = std::move(hops);
    stream.hops_to_come = hops_to_come;
    stream.source.emplace(call_.types, block);
    stream.chunk_size = chunk_size(block.size, least_chunks);
    bytes_ += block.size;
}

void Relay::add_hop(Hop hop) {
    latest_own_->hops.push_back(hop);
    --latest_own_->hops_to_come;
}

bool Relay::advance() {
    retire();
    bool worked = take_offers();
    for (Stream& stream : streams_) {
        worked = accept(stream) || worked;
        worked = pass_on(stream) || worked;
    }
    // Other ranks wait for sealed chunks, and for the slots that opening a chunk frees.
    if (!streams_.empty()) {
        worked = seal_batch() || worked;
        worked = open_batch() || worked;
    }
    retire();
    return worked;
}

bool Relay::take_offers() {
    bool any = false;
    while (Message* offer = call_.take(MessageKind::chunk)) {
        any = true;
        const Rank origin = call_.rank_in(*offer);
        Stream*& stream = incoming_[origin];
        if (stream == nullptr) {
            Route route = router_(origin, offer->envelope.marks);
            stream = &streams_.emplace_back();
            stream->role = route.onward.empty() ? leaf_role : gateway_role;
            stream->origin = origin;
            stream->hops = std::move(route.onward);
            stream->destination.emplace(call_.types, route.place);
            stream->unreceived = route.place.size;
            stream->may_be_shorter = route.may_be_shorter;
            bytes_ += route.place.size;
        }
        const std::size_t tag_size = call_.messaging.tag_size();
        expect(offer->size > tag_size && offer->size - tag_size <= ForwardedBlock::kLargestChunk,
               "a chunk's size is wrong");
        stream->offered.push_back(offer);
        if ((offer->envelope.marks & kLastMark) != 0)
            incoming_.erase(origin);
    }
    return any;
}

Relay::Chunk& Relay::add_chunk(Stream& stream, std::size_t size) {
    // A hop that has yet to be added always leads to another node.
    const bool for_this_host = std::ranges::any_of(
        stream.hops, [this](const Hop& hop) { return call_.map.node_of(hop.to) == call_.node; });
    ++held_.at(stream.role);
    Chunk& chunk = stream.chunks.emplace_back();
    chunk.block = call_.messaging.make_block(size, for_this_host);
    return chunk;
}

bool Relay::accept(Stream& stream) {
    bool any = false;
    for (; !stream.offered.empty() && may_add_chunk(stream); stream.offered.pop_front()) {
        any = true;
        Message& offer = *stream.offered.front();
        const std::size_t size = offer.size - call_.messaging.tag_size();
        stream.ended = (offer.envelope.marks & kLastMark) != 0;
        if (size > stream.unreceived ||
            (stream.ended && size != stream.unreceived && !stream.may_be_shorter))
            call_.disagree(stream.origin);
        stream.unreceived -= size;
        Chunk& chunk = add_chunk(stream, size);
        chunk.sender = offer.sender;
        chunk.last = stream.ended;
        call_.receive(offer, *chunk.block, chunk.receiving);
    }
    return any;
}

// Chunks go in order, because the receiver works out each one's offset by counting.
bool Relay::pass_on(Stream& stream) {
    bool any = false;
    for (Chunk& chunk : stream.chunks) {
        if (chunk.receiving != 0)
            break;
        for (; chunk.hops_served < stream.hops.size(); ++chunk.hops_served) {
            any = true;
            const Hop& hop = stream.hops[chunk.hops_served];
            const auto marks = static_cast<Marks>(hop.marks | (chunk.last ? kLastMark : 0));
            call_.send(hop.to, {MessageKind::chunk, stream.origin, marks}, *chunk.block,
                       chunk.sending);
        }
    }
    return any;
}

// One stream at a time. A type that has to be packed has room for only one chunk.
bool Relay::seal_batch() {
    for (Stream& stream : streams_) {
        if (!stream.source || stream.ended || !may_add_chunk(stream))
            continue;
        Packer& source = *stream.source;
        const std::size_t most =
            source.is_contiguous() ? call_.messaging.cipher_threads(bytes_) : 1;
        std::vector<BlockToSeal> batch;
        while (batch.size() < most && !stream.ended && may_add_chunk(stream)) {
            const BlockLabel label = label_of(stream, source.offset());
            const ConstBytes plaintext =
                source.next(std::min(stream.chunk_size, source.remaining()));
            Chunk& chunk = add_chunk(stream, plaintext.size());
            chunk.ciphered = true;
            chunk.last = stream.ended = source.remaining() == 0;
            batch.push_back({chunk.block.get(), label, plaintext});
        }
        call_.messaging.seal(batch, call_.comm.chain);
        pass_on(stream);
        return true;
    }
    return false;
}

bool Relay::open_batch() {
    std::vector<BlockToOpen> batch;
    std::vector<Unpacker*> filled;
    std::size_t most = 1;
    for (auto stream = streams_.begin(); stream != streams_.end() && batch.size() < most;
         ++stream) {
        for (Chunk& chunk : stream->chunks) {
            if (chunk.receiving != 0 || !stream->destination || batch.size() == most)
                break;
            if (std::exchange(chunk.ciphered, true))
                continue;
            if (batch.empty())
                most = call_.messaging.cipher_threads(bytes_);
            Unpacker& destination = *stream->destination;
            const BlockLabel label = label_of(*stream, destination.offset());
            batch.push_back({chunk.block.get(), label,
                             destination.room_for(chunk.block->size() - call_.messaging.tag_size()),
                             chunk.sender});
            if (!destination.is_contiguous()) {
                filled.push_back(&destination);
                break;
            }
        }
    }
    if (!batch.empty())
        call_.messaging.open(batch);
    for (Unpacker* destination : filled)
        destination->commit();
    return !batch.empty();
}

void Relay::retire() {
    streams_.remove_if([this](Stream& stream) {
        if (stream.hops_to_come != 0)
            return false;
        held_.at(stream.role) -= stream.chunks.remove_if([&](const Chunk& chunk) {
            return chunk.ciphered && chunk.hops_served == stream.hops.size() && chunk.sending == 0;
        });
        return stream.ended && stream.chunks.empty();
    });
}

} // namespace mpisecure
