// The record format and the limits that both ends of a pair rely on.
// doc/protocol.md describes them.
#pragma once

#include "base/limits.h"
#include "crypto/provider.h"
#include "link/records.h"

namespace mpisecure {

// A record is: ciphertext, tag, [card, card size 2], header. All that follows the tag
// is associated data. The ciphertext comes first so that it is aligned for the cipher.
// A forwarding record is: a piece of a forwarded block, the block's key as ciphertext, tag, the
// piece's size 4, header. A link that shares blocks carries the piece as an attachment instead.
// A clear record has its plaintext in place of the ciphertext, and no tag.
//
// The header is: sender's world 8, sender's rank 4, flags 2, epoch 2, sequence 8.
constexpr std::size_t kHeaderSize = 24;
constexpr std::uint16_t kBulkFlag = 1;
constexpr std::uint16_t kCardFlag = 2;
constexpr std::uint16_t kForwardingFlag = 4;

// Within a world, the receiver knows the world and the sequence. There the header is 4 bytes: the
// sender's rank and these flags. Its top bit is set, and that of a full header's sequence never is.
constexpr std::size_t kCompactHeaderSize = 4;
constexpr std::uint32_t kCompactFlag = 1U << 31;
constexpr std::uint32_t kCompactBulkFlag = 1U << 30;
constexpr std::uint32_t kCompactOddEpochFlag = 1U << 29;
constexpr std::uint32_t kMaxCompactRank = kCompactOddEpochFlag - 1;

enum class HeaderForm : bool { full, compact };

enum class RecordKind : std::uint8_t {
    frames,     // protocol frames, opened in scratch space
    bulk,       // the next bytes of the stream that an earlier frame began
    forwarding, // the same for a ForwardedBlock
};

constexpr std::size_t kMaxGrant = 2 * kMaxLongEagerSize;

// A sender stops while this much is unopened. A record counts as at least
// kLeastWindowCost, which bounds their number too.
constexpr std::size_t kWindow = 4 * kMiB;
constexpr std::size_t kLeastWindowCost = 4 * kKiB;

static_assert(kMaxCrossJobCardSize <= UINT16_MAX);
static_assert(kMaxEagerSize < kMaxPlaintextSize / 2);

struct RecordHeader {
    ProcessId sender;
    RecordKind kind = RecordKind::frames;
    std::uint16_t epoch = 0; // how often the key has been replaced, modulo 65536
    std::uint64_t sequence = 0;
    ConstBytes card{}; // the sender's cross-job card, for a receiver that may not have it
    std::uint32_t piece_size = 0;
    // A parsed compact header lacks the world, the sequence, and all but the epoch's lowest bit.
    HeaderForm form = HeaderForm::full;
};

// The parts of some bytes from a link. Nothing in it is authentic yet.
struct Record {
    RecordHeader header;
    ConstBytes whole;
    ConstBytes associated;
    ConstBytes ciphertext;
    // Of a forwarded block. The record's seal covers its size, and none of its bytes.
    ConstBytes piece;
    bool piece_is_attached = false;
    Protection protection = Protection::sealed;

    [[nodiscard]] std::size_t size() const {
        return whole.size() + (piece_is_attached ? piece.size() : 0);
    }
    [[nodiscard]] ConstBytes tag() const { return {ciphertext.end(), associated.begin()}; }
};

constexpr std::size_t record_size(std::size_t card_size, std::size_t plaintext_size,
                                  Protection protection = Protection::sealed,
                                  HeaderForm form = HeaderForm::full,
                                  std::size_t tag_size = kTagSize) {
    return (form == HeaderForm::full ? kHeaderSize : kCompactHeaderSize) +
           (card_size != 0 ? 2 + card_size : 0) + plaintext_size +
           (protection == Protection::sealed ? tag_size : 0);
}

// Without its piece.
constexpr std::size_t forwarding_record_size(std::size_t tag_size) {
    return kKeySize + tag_size + sizeof(std::uint32_t) + kHeaderSize;
}

static_assert(record_size(kMaxCrossJobCardSize, kMaxPlaintextSize, Protection::sealed,
                          HeaderForm::full, kAegisTagSize) <= kMaxRecordSize &&
              forwarding_record_size(kAegisTagSize) <= kRecordOverhead);

constexpr std::uint32_t compact_header(std::uint32_t rank, RecordKind kind, std::uint16_t epoch) {
    return kCompactFlag | (kind == RecordKind::bulk ? kCompactBulkFlag : 0) |
           (epoch % 2 != 0 ? kCompactOddEpochFlag : 0) | rank;
}

// The last four bytes of a record, which are its header if that is compact. Throws Malformed.
inline std::uint32_t last_word_of(ConstBytes record) {
    return Reader(Reader(record).take_last(kCompactHeaderSize)).get<std::uint32_t>();
}

// Of what lies before a record's associated data. Throws Malformed.
inline ConstBytes without_tag(ConstBytes text, std::size_t tag_size) {
    expect(text.size() > tag_size, "it is cut short");
    expect(text.size() - tag_size <= kMaxPlaintextSize, "it is too long");
    return text.first(text.size() - tag_size);
}

void write_header(Writer& out, const RecordHeader& header);

// These throw Malformed. They fill `record` as they go, so the claimed sender can be named. The
// first leaves the tag in the ciphertext, because its size depends on that sender.
void parse_header(ConstBytes bytes, Record& record, Protection protection, ConstBytes attachment);
void split_off_tag(Record& record, std::size_t tag_size);
inline void parse_record(ConstBytes bytes, Record& record,
                         Protection protection = Protection::sealed, ConstBytes attachment = {},
                         std::size_t tag_size = kTagSize) {
    parse_header(bytes, record, protection, attachment);
    split_off_tag(record, tag_size);
}

inline Nonce nonce_of(std::uint64_t sequence) {
    Nonce nonce{};
    Writer(Bytes(nonce).subspan(kNonceCounterAt)).put(sequence);
    return nonce;
}

} // namespace mpisecure
