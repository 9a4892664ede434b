#include "channel/wire.h"

namespace mpisecure {

void write_header(Writer& out, const RecordHeader& header) {
    if (!header.card.empty()) {
        out.put(header.card);
        out.put(static_cast<std::uint16_t>(header.card.size()));
    }
    if (header.kind == RecordKind::carrier)
        out.put(header.cargo_size);
    Writer fixed(out.reserve(kHeaderSize)); // one bounds check
    fixed.put(header.sender.world);
    fixed.put(header.sender.rank);
    fixed.put(static_cast<std::uint16_t>((header.kind == RecordKind::bulk ? kBulkFlag : 0) |
                                         (header.kind == RecordKind::carrier ? kCarrierFlag : 0) |
                                         (header.card.empty() ? 0 : kCardFlag)));
    fixed.put(header.epoch);
    fixed.put(header.sequence);
}

void parse_record(ConstBytes bytes, Record& record, Protection protection) {
    Reader rest(bytes);
    Reader in(rest.take_last(kHeaderSize));
    RecordHeader& header = record.header;
    header.cargo_size = 0;
    header.sender = {in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    const auto flags = in.get<std::uint16_t>();
    expect((flags & ~(kBulkFlag | kCardFlag)) == 0 || flags == kCarrierFlag,
           "it has unknown flags");
    header.kind = (flags & kBulkFlag) != 0 ? RecordKind::bulk : RecordKind::frames;
    header.epoch = in.get<std::uint16_t>();
    header.sequence = in.get<std::uint64_t>();
    if ((flags & kCardFlag) != 0)
        header.card = rest.take_last(Reader(rest.take_last(2)).get<std::uint16_t>());
    if (flags == kCarrierFlag) {
        header.kind = RecordKind::carrier;
        header.cargo_size = Reader(rest.take_last(4)).get<std::uint32_t>();
        expect(header.cargo_size != 0 && header.cargo_size <= kMaxPlaintextSize &&
                   rest.remaining() == header.cargo_size + kKeySize + kTagSize,
               "its cargo's size is wrong");
        protection = Protection::sealed; // it holds a key, so it is never in clear
    }
    const std::size_t end = rest.remaining();
    const std::size_t outside =
        header.cargo_size + (protection == Protection::sealed ? kTagSize : 0);
    expect(end > outside, "it is cut short");
    expect(end - outside <= kMaxPlaintextSize, "it is too long");
    record.protection = protection;
    record.whole = bytes;
    record.associated = bytes.subspan(end);
    record.ciphertext = bytes.subspan(header.cargo_size, end - outside);
}

} // namespace mpisecure
