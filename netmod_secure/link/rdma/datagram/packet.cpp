#include "link/rdma/datagram/packet.h"

namespace mpisecure::rdma {

const Secret* DatagramChecker::take_world(Datagram& datagram) {
    ConstBytes& bytes = datagram.piece.bytes;
    if (!datagram.has(Datagram::kOtherWorld) || bytes.size() <= sizeof datagram.world)
        return nullptr;
    datagram.world = Reader(bytes.last(sizeof datagram.world)).get<std::uint64_t>();
    bytes = bytes.first(bytes.size() - sizeof datagram.world);
    if (datagram.world == identity_.card().id().world)
        return nullptr;
    if (!datagram.has(Datagram::kOtherJob))
        return &own_job_;
    // Only the program's own calls read the key file.
    if (!other_jobs_ && identity_.has_read_user_key())
        other_jobs_ = identity_.datagram_key(identity_.card().public_key(), true);
    return other_jobs_ ? &*other_jobs_ : nullptr;
}

Status Status::read(ConstBytes bytes) {
    Reader in(bytes);
    Status status{.echo = in.get<std::uint64_t>(), .range_count = in.get<std::uint8_t>()};
    expect(status.range_count <= kMostRanges, "it has too many ranges");
    for (Range& range : std::span(status.ranges).first(status.range_count))
        range = {in.get<std::uint32_t>(), in.get<std::uint32_t>()};
    status.hello = in.take(in.remaining());
    expect(status.hello.empty() || status.hello.size() > 1 + sizeof(PublicKey), "it is cut short");
    return status;
}

void Status::write(Writer& out) const {
    out.put(echo);
    out.put(static_cast<std::uint8_t>(range_count));
    for (const Range& range : std::span(ranges).first(range_count)) {
        out.put(range.begin);
        out.put(range.end);
    }
    out.put(hello);
}

} // namespace mpisecure::rdma
