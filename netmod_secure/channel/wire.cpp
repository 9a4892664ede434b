#include "channel/wire.h"

namespace mpisecure {

void write_header(Writer& out, const RecordHeader& header) {
    if (!header.card.empty()) {
        out.put(header.card);
        out.put(static_cast<std::uint16_t>(header.card.size()));
    }
    Writer fixed(out.reserve(kHeaderSize)); // one bounds check
    fixed.put(header.sender.world);
    fixed.put(header.sender.rank);
    fixed.put(static_cast<std::uint16_t>((header.kind == RecordKind::bulk ? kBulkFlag : 0) |
                                         (header.card.empty() ? 0 : kCardFlag)));
    fixed.put(header.epoch);
    fixed.put(header.sequence);
}

void parse_record(ConstBytes bytes, Record& record, Protection protection) {
    const std::size_t tag_size = protection == Protection::sealed ? kTagSize : 0;
    record.protection = protection;
    Reader rest(bytes);
    Reader in(rest.take_last(kHeaderSize));
    RecordHeader& header = record.header;
    header.sender = {in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    const auto flags = in.get<std::uint16_t>();
    expect((flags & ~(kBulkFlag | kCardFlag)) == 0, "it has unknown flags");
    header.kind = (flags & kBulkFlag) != 0 ? RecordKind::bulk : RecordKind::frames;
    header.epoch = in.get<std::uint16_t>();
    header.sequence = in.get<std::uint64_t>();
    if ((flags & kCardFlag) != 0)
        header.card = rest.take_last(Reader(rest.take_last(2)).get<std::uint16_t>());
    expect(rest.remaining() > tag_size, "it is cut short");
    expect(rest.remaining() - tag_size <= kMaxPlaintextSize, "it is too long");
    record.whole = bytes;
    record.associated = bytes.subspan(rest.remaining());
    record.ciphertext = bytes.first(rest.remaining() - tag_size);
}

} // namespace mpisecure
