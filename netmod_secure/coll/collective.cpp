#include "coll/collective.h"

#include <numeric>

namespace mpisecure {
namespace {

// Long enough that the claims cost nothing beside the wait.
constexpr std::chrono::seconds kWaitBeforeClaim(1);

} // namespace

Collective::Collective(Messaging& messaging, CommView& comm, const Call& call)
    : messaging_(messaging), comm_(comm), call_(call),
      claim_at_(messaging.now() + kWaitBeforeClaim) {}

bool Collective::step() {
    if (call_.claim && messaging_.now() >= claim_at_) [[unlikely]]
        claim_size();
    try {
        return advance();
    } catch (const Malformed& reason) {
        fail("a message of a collective call breaks the protocol: ", reason.what());
    }
}

void Collective::claim_size() {
    claim_at_ = messaging_.now() + kWaitBeforeClaim;
    for (const Rank partner : partners())
        if (partner != comm_.rank && claimed_to_.insert(partner).second)
            messaging_.send_active(messaging_.peer(comm_.world_ranks[partner]), SizeClaim::kHandler,
                                   call_.claim->encode(), {}, {});
}

std::vector<Rank> Collective::partners() const {
    std::vector<Rank> all(comm_.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
}

Completion Collective::count_in(Pending& pending) {
    ++pending;
    return {[](void* count, const Status* /*status*/) { --*static_cast<Pending*>(count); },
            &pending};
}

// MPICH's own contexts have 16 bits. If the call's number or a serial wraps,
// the order of messages between two ranks still tells them apart. The marks show nearly
// any disagreement on the size, which could otherwise leave a rank waiting.
Envelope Collective::envelope_of(Rank source, Tag tag) const {
    return {
        static_cast<std::uint32_t>(1U << 30 | call_.number % (1U << 14) << 16 | comm_.context),
        static_cast<std::int32_t>(source),
        static_cast<std::int32_t>(tag.serial % (1U << 28) << 3 | static_cast<unsigned>(tag.kind)),
        static_cast<std::uint8_t>(call_.shape.block % 251)};
}

void Collective::send(Rank to, Tag tag, ConstBytes bytes, Pending& pending) {
    messaging_.send(messaging_.peer(comm_.world_ranks[to]), envelope_of(comm_.rank, tag),
                    Data{const_cast<Byte*>(bytes.data()), bytes.size(), nullptr}, false,
                    count_in(pending));
}

void Collective::send(Rank to, Tag tag, ForwardedBlock& forwarded, Pending& pending) {
    messaging_.send(messaging_.peer(comm_.world_ranks[to]), envelope_of(comm_.rank, tag),
                    {forwarded, forwarded.size()}, false, count_in(pending));
}

Message* Collective::matched_probe(Rank from, Tag tag) {
    const Envelope expected = envelope_of(from, tag);
    const MatchKey pattern = key_of(expected);
    if (messaging_.probe(pattern) == nullptr) // a probe is not counted in the matching profile
        return nullptr;
    Message* message = messaging_.matched_probe(pattern);
    expect(source_of(*message) < comm_.size() && source_of(*message) != comm_.rank,
           "it is from no other rank of the communicator");
    if (message->envelope.marks != expected.marks)
        disagree(source_of(*message));
    return message;
}

void Collective::receive(Message& matched, Bytes bytes, Pending& pending) {
    if (matched.size != bytes.size())
        disagree(source_of(matched));
    messaging_.receive(matched, Data{bytes.data(), bytes.size(), nullptr}, count_in(pending));
}

void Collective::receive(Message& matched, ForwardedBlock& forwarded, Pending& pending) {
    if (matched.size != forwarded.size())
        disagree(source_of(matched));
    messaging_.receive(matched, {forwarded, forwarded.size()}, count_in(pending));
}

void Collective::seal(ForwardedBlock& forwarded, std::size_t offset, ConstBytes plaintext) {
    messaging_.seal(forwarded, comm_.chain, {comm_.context, call_.number, comm_.rank, offset},
                    plaintext);
}

void Collective::open(const ForwardedBlock& forwarded, Rank from, Rank origin, std::size_t offset,
                      Bytes plaintext) {
    messaging_.open(forwarded, {comm_.context, call_.number, origin, offset}, plaintext,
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
    refuse_sizes(comm_.world_ranks[comm_.rank], call_.shape.block, comm_.world_ranks[other]);
}

} // namespace mpisecure
