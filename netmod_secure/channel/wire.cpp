#include "channel/wire.h"

namespace mpisecure {

void write_header(Writer& out, const RecordHeader& header) {
    if (!header.card.empty()) {
        out.put(header.card);
        out.put(static_cast<std::uint16_t>(header.card.size()));
    }
    if (header.kind == RecordKind::forwarding)
        out.put(header.block_size);
    Writer fixed(out.reserve(kHeaderSize)); // one bounds check
    fixed.put(header.sender.world);
    fixed.put(header.sender.rank);
    fixed.put(
        static_cast<std::uint16_t>((header.kind == RecordKind::bulk ? kBulkFlag : 0) |
                                   (header.kind == RecordKind::forwarding ? kForwardingFlag : 0) |
                                   (header.card.empty() ? 0 : kCardFlag)));
    fixed.put(header.epoch);
    fixed.put(header.sequence);
}

void parse_record(ConstBytes bytes, Record& record, Protection protection) {
    Reader rest(bytes);
    Reader in(rest.take_last(kHeaderSize));
    RecordHeader& header = record.header;
    header.block_size = 0;
    header.sender = {in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    const auto flags = in.get<std::uint16_t>();
    expect((flags & ~(kBulkFlag | kCardFlag)) == 0 || flags == kForwardingFlag,
           "it has unknown flags");
    header.kind = (flags & kBulkFlag) != 0 ? RecordKind::bulk : RecordKind::frames;
    header.epoch = in.get<std::uint16_t>();
    header.sequence = in.get<std::uint64_t>();
    if ((flags & kCardFlag) != 0)
        header.card = rest.take_last(Reader(rest.take_last(2)).get<std::uint16_t>());
    if (flags == kForwardingFlag) {
        header.kind = RecordKind::forwarding;
        header.block_size = Reader(rest.take_last(4)).get<std::uint32_t>();
        expect(header.block_size != 0 && header.block_size <= kMaxPlaintextSize &&
                   rest.remaining() == header.block_size + kKeySize + kTagSize,
               "its forwarded block's size is wrong");
        protection = Protection::sealed; // it holds a key, so it is never in clear
    }
    const std::size_t end = rest.remaining();
    const std::size_t outside =
        header.block_size + (protection == Protection::sealed ? kTagSize : 0);
    expect(end > outside, "it is cut short");
    expect(end - outside <= kMaxPlaintextSize, "it is too long");
    record.protection = protection;
    record.whole = bytes;
    record.associated = bytes.subspan(end);
    record.ciphertext = bytes.subspan(header.block_size, end - outside);
}

} // namespace mpisecure
