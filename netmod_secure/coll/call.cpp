#include "coll/call.h"

#include "coll/size_check.h"

namespace mpisecure {
namespace {

// An id has 42 bits: these in the context, above MPICH's own 16, and the rest in the tag.
constexpr unsigned kIdBitsInContext = 14;
constexpr unsigned kKindBits = 3;
constexpr unsigned kStartBits = 21;
constexpr std::uint64_t kPersistentId = std::uint64_t{1} << 41;

Completion count_in(Pending& pending) {
    ++pending;
    return {[](void* count, const Status* /*status*/) { --*static_cast<Pending*>(count); },
            &pending, MPISECURE_ANYWHERE};
}

} // namespace

std::uint64_t persistent_call_id(std::uint64_t request, std::uint64_t start) {
    return kPersistentId | (request << kStartBits) % kPersistentId | start % (1U << kStartBits);
}

Envelope Call::envelope_of(Label label) const {
    const std::uint64_t tag =
        id >> kIdBitsInContext << kKindBits | static_cast<unsigned>(label.kind);
    return {
        static_cast<std::uint32_t>(1U << 30 | id % (1U << kIdBitsInContext) << 16 | comm.context),
        static_cast<std::int32_t>(label.key), static_cast<std::int32_t>(tag & INT32_MAX),
        label.marks};
}

MessageKind Call::kind_of(const Envelope& envelope) {
    return static_cast<MessageKind>(envelope.tag % (1 << kKindBits));
}

void Call::send(Rank to, Label label, const Region& region, Pending& pending) {
    messaging.send_to(map.world_ranks()[to], envelope_of(label), types.data_of(region),
                      SendMode::standard, count_in(pending));
}

void Call::send(Rank to, Label label, ForwardedBlock& chunk, Pending& pending) {
    messaging.send_to(map.world_ranks()[to], envelope_of(label), {chunk, chunk.size()},
                      SendMode::synchronous, count_in(pending));
}

Message* Call::take(MessageKind kind, std::uint32_t key) {
    return messaging.take(key_of(envelope_of({kind, key})));
}

Rank Call::rank_in(const Message& message) const {
    const auto other = static_cast<Rank>(message.envelope.source);
    expect(other < map.ranks() && other != rank, "it is from no other rank of the communicator");
    return other;
}

void Call::receive(Message& message, const Region& region, Pending& pending) {
    messaging.receive(message, types.data_of(region), count_in(pending));
}

void Call::receive(Message& message, ForwardedBlock& chunk, Pending& pending) {
    messaging.receive(message, {chunk, chunk.size()}, count_in(pending));
}

Region Call::block_from(Rank origin) const {
    const bool from_root =
        arguments.collective == MPISECURE_BCAST || arguments.collective == MPISECURE_SCATTER;
    if (!from_root)
        return block_of(arguments.incoming, origin);
    return origin == arguments.root ? block_of(arguments.incoming, 0) : Region();
}

Region Call::block_for(Rank destination) const {
    if (arguments.collective != MPISECURE_GATHER)
        return block_of(arguments.outgoing, destination);
    return destination == arguments.root ? block_of(arguments.outgoing, 0) : Region();
}

void Call::disagree(Rank other) const {
    refuse_sizes(map.world_ranks()[rank], arguments.block, map.world_ranks()[other]);
}

void Call::disagree(const Message& message) const {
    refuse_sizes(map.world_ranks()[rank], arguments.block, message.sender);
}

} // namespace mpisecure
