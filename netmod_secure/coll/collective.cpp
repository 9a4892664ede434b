#include "coll/collective.h"

namespace mpisecure {

Collective::Collective(Engine& engine, CommView& comm, const Call& call)
    : engine_(engine), comm_(comm), call_(call), number_(comm.operations++) {}

bool Collective::step() {
    try {
        return advance();
    } catch (const Malformed& reason) {
        fail("a message of a collective call breaks the protocol: ", reason.what());
    }
}

// MPICH's own contexts have 16 bits. If the call's number or a serial wraps,
// the order of messages between two ranks still tells them apart. The marks show nearly
// any disagreement on the size, which could otherwise leave a rank waiting.
Envelope Collective::envelope_of(Rank source, Tag tag) const {
    return {
        static_cast<std::uint32_t>(1U << 30 | number_ % (1U << 14) << 16 | comm_.context),
        static_cast<std::int32_t>(source),
        static_cast<std::int32_t>(tag.serial % (1U << 28) << 3 | static_cast<unsigned>(tag.kind)),
        static_cast<std::uint8_t>(call_.shape.block % 251)};
}

void Collective::send(Rank to, Tag tag, ConstBytes bytes, Pending& pending) {
    Engine::watch(engine_.send(engine_.peer(comm_.world_ranks[to]), envelope_of(comm_.rank, tag),
                               {const_cast<Byte*>(bytes.data()), bytes.size(), nullptr}, false),
                  pending);
}

void Collective::send(Rank to, Tag tag, const ForwardedBlock& forwarded, Pending& pending) {
    engine_.send(engine_.peer(comm_.world_ranks[to]), envelope_of(comm_.rank, tag), forwarded,
                 pending);
}

UnexpectedMessage* Collective::matched_probe(Rank from, Tag tag) {
    const Envelope expected = envelope_of(from, tag);
    const MatchKey pattern = key_of(expected);
    if (engine_.probe(pattern) == nullptr) // a probe is not counted in the matching profile
        return nullptr;
    UnexpectedMessage* message = engine_.matched_probe(pattern);
    expect(source_of(*message) < comm_.size() && source_of(*message) != comm_.rank,
           "it is from no other rank of the communicator");
    if (message->envelope.marks != expected.marks)
        disagree(source_of(*message));
    return message;
}

void Collective::receive(UnexpectedMessage& matched, Bytes bytes, Pending& pending) {
    if (matched.size != bytes.size())
        disagree(source_of(matched));
    engine_.receive(matched, bytes, nullptr, pending);
}

void Collective::receive(UnexpectedMessage& matched, ForwardedBlock& forwarded, Pending& pending) {
    if (matched.size != forwarded.size() || !matched.rts)
        disagree(source_of(matched));
    engine_.receive(matched, {}, &forwarded, pending);
}

void Collective::seal(ForwardedBlock& forwarded, std::size_t offset, ConstBytes plaintext) {
    engine_.seal(forwarded, comm_.chain, {comm_.context, number_, comm_.rank, offset}, plaintext);
}

void Collective::open(const ForwardedBlock& forwarded, Rank from, Rank origin, std::size_t offset,
                      Bytes plaintext, ConstBytes in_shared_block) {
    engine_.open(forwarded, {comm_.context, number_, origin, offset}, plaintext, in_shared_block,
                 comm_.world_ranks[from]);
}

std::size_t Collective::chunk_size() const {
    const std::size_t block = call_.shape.block;
    const std::size_t least = call_.shape.collective == MPISECURE_BCAST ? 4 : 1;
    constexpr std::size_t kMost = ForwardedBlock::kLargestChunk / kCacheLine * kCacheLine;
    const std::size_t chunks =
        std::max((block + kMost - 1) / kMost, std::min(least, block / (32 * kKiB)));
    return (block + chunks * kCacheLine - 1) / (chunks * kCacheLine) * kCacheLine;
}

Bytes Collective::block_from(Rank origin) const {
    const std::size_t index = call_.shape.collective == MPISECURE_BCAST ? 0 : origin;
    return {static_cast<Byte*>(call_.incoming) + index * call_.shape.block, call_.shape.block};
}

ConstBytes Collective::block_for(Rank destination) const {
    if (one_block_for_all())
        return block_from(comm_.rank);
    return {static_cast<const Byte*>(call_.outgoing) + destination * call_.shape.block,
            call_.shape.block};
}

void Collective::disagree(Rank other) const {
    fail("ranks ", comm_.world_ranks[comm_.rank], " and ", comm_.world_ranks[other],
         " gave a collective call different sizes; this one's blocks have ", call_.shape.block,
         " bytes");
}

} // namespace mpisecure
