// The datagram's format, and its authentication. See doc/protocol.md.
#pragma once

#include "keys/key_schedule.h"

#include <array>

namespace mpisecure::rdma {

// Some bytes of one record. What a process sends to a peer is one stream, of records back to back.
struct Piece {
    static constexpr std::uint8_t kEndsRecord = 1;
    static constexpr std::uint8_t kWantsAck = 2;
    // The record is the link's own. It is one piece, and travels only in a datagram.
    static constexpr std::uint8_t kControl = 4;

    [[nodiscard]] std::uint64_t end() const { return offset + bytes.size(); }
    [[nodiscard]] bool is(std::uint8_t flag) const { return (flags & flag) != 0; }

    std::uint64_t offset;
    ConstBytes bytes;
    std::uint8_t flags;
};

// A datagram is: payload, [sender's world 8], position 8, ack 4, sender 4, MAC 8.
struct Datagram {
    static constexpr std::size_t kLeastOverhead = 24;
    static constexpr std::size_t kMostOverhead = kLeastOverhead + 8;

    // The sender is its rank and these flags.
    static constexpr std::uint32_t kStatus = 1U << 31;
    static constexpr std::uint32_t kOtherWorld = 1U << 30;
    static constexpr std::uint32_t kOtherJob = 1U << 29;
    static constexpr std::uint32_t kRank = kOtherJob - 1;
    // The position is the piece's flags above its offset.
    static constexpr unsigned kOffsetBits = 61;

    [[nodiscard]] bool has(std::uint32_t flag) const { return (sender & flag) != 0; }

    // For a status, the offset is its number, and the bytes are a Status.
    Piece piece;
    std::uint32_t ack; // the low half of the offset before which the sender has everything
    std::uint32_t sender;
    std::uint64_t world; // only with kOtherWorld
};

// Gives the size. `room` holds the piece and the overhead.
inline std::size_t write_datagram(const Datagram& datagram, const Secret& receivers_key,
                                  Byte* room) {
    const Piece& piece = datagram.piece;
    copy_bytes(piece.bytes, room);
    Writer out({room + piece.bytes.size(), Datagram::kMostOverhead});
    if (datagram.has(Datagram::kOtherWorld)) [[unlikely]]
        out.put(datagram.world);
    out.put(std::uint64_t{piece.flags} << Datagram::kOffsetBits | piece.offset);
    out.put(datagram.ack);
    out.put(datagram.sender);
    out.put(short_hash(receivers_key, {room, piece.bytes.size() + out.size()}));
    return piece.bytes.size() + out.size();
}

// Checks the datagrams that come to this process. It keeps nothing of their senders, so a stranger
// can make it neither fetch a card nor take memory.
class DatagramChecker {
  public:
    explicit DatagramChecker(const Identity& identity)
        : identity_(identity),
          own_job_(identity.datagram_key(identity.card().public_key(), false)) {}

    // False unless every byte is as a process that holds our secret wrote it, for this process.
    bool read(ConstBytes bytes, Datagram& datagram) {
        if (bytes.size() <= Datagram::kLeastOverhead)
            return false;
        Reader in(bytes.last<Datagram::kLeastOverhead>());
        const auto position = in.get<std::uint64_t>();
        datagram.ack = in.get<std::uint32_t>();
        datagram.sender = in.get<std::uint32_t>();
        datagram.piece = {position & ((std::uint64_t{1} << Datagram::kOffsetBits) - 1),
                          bytes.first(bytes.size() - Datagram::kLeastOverhead),
                          static_cast<std::uint8_t>(position >> Datagram::kOffsetBits)};
        const Secret* key = datagram.has(Datagram::kOtherWorld | Datagram::kOtherJob)
                                ? take_world(datagram)
                                : &own_job_;
        return key != nullptr && short_hash(*key, bytes.first(bytes.size() - sizeof position)) ==
                                     in.get<std::uint64_t>();
    }

  private:
    // Gives the key, or null if there is none.
    [[gnu::noinline]] const Secret* take_world(Datagram& datagram);

    const Identity& identity_;
    Secret own_job_;
    std::optional<Secret> other_jobs_;
};

// What a receiver has beyond the ack.
struct Status {
    static constexpr std::size_t kMostRanges = 12;
    static constexpr std::size_t kMostSize = 9 + 8 * kMostRanges; // without its hello

    // Both ends count from the ack.
    struct Range {
        std::uint32_t begin;
        std::uint32_t end;
    };

    // Throws Malformed.
    static Status read(ConstBytes bytes);
    void write(Writer& out) const;

    // The number of the latest status from the other side. What that side sent before it, and has
    // not arrived, is lost.
    std::uint64_t echo = 0;
    std::array<Range, kMostRanges> ranges{}; // the lowest, in order
    std::size_t range_count = 0;
    // Until the sender has had a status: the receiver's rail, the sender's public key, and its
    // port's address. So a receiver can answer without the sender's card.
    ConstBytes hello{};
};

} // namespace mpisecure::rdma
