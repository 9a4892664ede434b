#include "channel/wire.h"

namespace mpisecure {
namespace {

void write_full_header(Writer& out, const RecordHeader& header) {
    if (!header.card.empty()) {
        out.put(header.card);
        out.put(static_cast<std::uint16_t>(header.card.size()));
    }
    if (header.kind == RecordKind::forwarding)
        out.put(header.piece_size);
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

// Takes it from the end of `rest`, and a forwarding record's piece from the start.
void parse_full_header(Reader& rest, Record& record) {
    Reader in(rest.take_last(kHeaderSize));
    RecordHeader& header = record.header;
    header.sender = {in.get<std::uint64_t>(), in.get<std::uint32_t>()};
    const auto flags = in.get<std::uint16_t>();
    expect((flags & ~(kBulkFlag | kCardFlag)) == 0 || flags == kForwardingFlag,
           "it has unknown flags");
    header.kind = (flags & kBulkFlag) != 0 ? RecordKind::bulk : RecordKind::frames;
    header.epoch = in.get<std::uint16_t>();
    header.sequence = in.get<std::uint64_t>();
    if ((flags & kCardFlag) != 0)
        header.card = rest.take_last(Reader(rest.take_last(2)).get<std::uint16_t>());
    if (flags != kForwardingFlag)
        return;
    header.kind = RecordKind::forwarding;
    header.piece_size = Reader(rest.take_last(4)).get<std::uint32_t>();
    if (!record.piece_is_attached)
        record.piece = rest.take(header.piece_size);
    expect(header.piece_size != 0 && header.piece_size <= kMaxPlaintextSize &&
               record.piece.size() == header.piece_size,
           "its forwarded block's size is wrong");
    record.protection = Protection::sealed; // it holds a key, so it is never in clear
}

} // namespace

void write_header(Writer& out, const RecordHeader& header) {
    if (header.form == HeaderForm::full)
        return write_full_header(out, header);
    out.put(compact_header(header.sender.rank, header.kind, header.epoch));
}

void parse_header(ConstBytes bytes, Record& record, Protection protection, ConstBytes attachment) {
    record.piece = attachment;
    record.piece_is_attached = !attachment.empty();
    record.protection = protection;
    record.whole = bytes;
    Reader rest(bytes);
    const auto last = last_word_of(bytes);
    if ((last & kCompactFlag) != 0) {
        rest.take_last(kCompactHeaderSize);
        record.header = {.sender = {0, last & kMaxCompactRank},
                         .kind =
                             (last & kCompactBulkFlag) != 0 ? RecordKind::bulk : RecordKind::frames,
                         .epoch = (last & kCompactOddEpochFlag) != 0,
                         .form = HeaderForm::compact};
    } else {
        record.header = {};
        parse_full_header(rest, record);
    }
    expect(record.piece.size() == record.header.piece_size,
           "it has an attachment that it should not");
    record.ciphertext = rest.take(rest.remaining());
    record.associated = {record.ciphertext.end(), bytes.end()};
}

void split_off_tag(Record& record, std::size_t tag_size) {
    expect(record.header.kind != RecordKind::forwarding ||
               record.ciphertext.size() == kKeySize + tag_size,
           "its forwarded block's size is wrong");
    record.ciphertext =
        without_tag(record.ciphertext, record.protection == Protection::sealed ? tag_size : 0);
}

} // namespace mpisecure
