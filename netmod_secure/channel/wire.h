// The record format and the limits that both ends of a pair rely on.
// doc/protocol.md describes them.
#pragma once

#include "crypto/provider.h"
#include "fabric/fabric.h"
#include "keys/card.h"

namespace mpisecure {

// A record is: ciphertext, tag, [card, card size 2], header. All that follows the tag
// is associated data. The ciphertext comes first so that it is aligned for the cipher.
// A forwarding record is: forwarded block, the forwarded block's key as ciphertext, tag, the
// forwarded block's size 4, header. A clear record has its plaintext there, and no tag.
//
// The header is: sender's world 8, sender's rank 4, flags 2, epoch 2, sequence 8.
constexpr std::size_t kHeaderSize = 24;
constexpr std::uint16_t kBulkFlag = 1;
constexpr std::uint16_t kCardFlag = 2;
constexpr std::uint16_t kForwardingFlag = 4;

enum class RecordKind : std::uint8_t {
    frames,     // protocol frames, opened in scratch space
    bulk,       // the next bytes of the stream that an earlier frame began
    forwarding, // the same for a stream of ForwardedBlock
};

constexpr std::size_t kMaxPlaintextSize = 256 * kKiB;
constexpr std::size_t kMaxEagerSize = 64 * kKiB;
// With a grant from the receiver.
constexpr std::size_t kMaxLongEagerSize = 8 * kMiB;
constexpr std::size_t kMaxGrant = 2 * kMaxLongEagerSize;

// A sender stops while this much is unopened. A record counts as at least
// kLeastWindowCost, which bounds their number too.
constexpr std::size_t kWindow = 4 * kMiB;
constexpr std::size_t kLeastWindowCost = 4 * kKiB;

// What may overtake a record: a window, and the updates that need none. There
// are at most three of those for each record of the opposite window.
constexpr std::size_t kMaxEarlyRecords = 8 * (kWindow / kLeastWindowCost);
constexpr std::size_t kMaxEarlyBytes = 2 * kWindow;

static_assert(kMaxEarlyRecords < UINT16_MAX, "the epoch must not wrap within early records");
static_assert(kMaxCrossJobCardSize <= UINT16_MAX);
static_assert(kMaxEagerSize < kMaxPlaintextSize / 2);

struct RecordHeader {
    ProcessId sender;
    RecordKind kind = RecordKind::frames;
    std::uint16_t epoch = 0; // how often the key has been replaced, modulo 65536
    std::uint64_t sequence = 0;
    ConstBytes card; // the sender's cross-job card, for a receiver that may not have it
    std::uint32_t block_size = 0;
};

// The parts of some bytes from the network. Nothing in it is authentic yet.
struct Record {
    RecordHeader header;
    ConstBytes whole;
    ConstBytes associated;
    ConstBytes ciphertext;
    Protection protection = Protection::sealed;

    // The seal covers its size, and none of its bytes.
    [[nodiscard]] ConstBytes forwarded() const { return whole.first(header.block_size); }

    [[nodiscard]] Record copied_to(const Byte* copy) const {
        Record moved = *this;
        for (ConstBytes* part : {&moved.whole, &moved.associated, &moved.ciphertext})
            *part = {copy + (part->data() - whole.data()), part->size()};
        if (!header.card.empty())
            moved.header.card = moved.associated.first(header.card.size());
        return moved;
    }

    [[nodiscard]] std::span<const Byte, kTagSize> tag() const {
        return whole.subspan(header.block_size + ciphertext.size()).first<kTagSize>();
    }
};

constexpr std::size_t record_size(std::size_t card_size, std::size_t plaintext_size) {
    return kHeaderSize + (card_size != 0 ? 2 + card_size : 0) + plaintext_size + kTagSize;
}

constexpr std::size_t record_size(const RecordHeader& header, std::size_t plaintext_size) {
    return record_size(header.card.size(), plaintext_size) +
           (header.kind == RecordKind::forwarding ? header.block_size + sizeof header.block_size
                                                  : 0);
}

void write_header(Writer& out, const RecordHeader& header);

// Throws Malformed. Fills `record` as it goes, so the claimed sender can be named.
void parse_record(ConstBytes bytes, Record& record, Protection protection = Protection::sealed);

inline Nonce nonce_of(std::uint64_t sequence) {
    Nonce nonce{};
    Writer(Bytes(nonce).last(sizeof sequence)).put(sequence);
    return nonce;
}

} // namespace mpisecure
