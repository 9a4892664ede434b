#pragma once

#include "channel/forwarded_block.h"
#include "channel/traffic_key.h"
#include "channel/wire.h"

namespace mpisecure {

// The receiving end of one direction of a pair. Records open in sequence, once.
// A record that is refused throws Malformed, and so does every later one.
class Opener : NonCopyable {
  public:
    Opener(Provider& provider, Secret key) : key_(provider, std::move(key)) {}

    [[nodiscard]] std::uint64_t next_sequence() const { return sequence_; }

    [[nodiscard]] const Provider& provider() const { return key_.provider(); }
    [[nodiscard]] KeyView key() const { return key_.view(); }

    // Fills in a compact header's sequence and epoch. `before` records are being opened aside.
    void number(RecordHeader& header, std::size_t before) const {
        header.sequence = sequence_ + before;
        header.epoch = static_cast<std::uint16_t>(epoch_ + ((header.epoch ^ epoch_) & 1));
    }

    // Opens the next record into `output`, which holds zeros if it is refused. Gives the
    // plaintext; a clear record's stays where it is.
    ConstBytes open(const Record& record, Bytes output);

    // The same for the usual record, which need not be parsed: its last word is the compact header
    // of frames in this epoch. `output` has room for any record.
    [[nodiscard]] bool is_usual(std::uint32_t last_word) const {
        return (last_word & ~kMaxCompactRank) == compact_header(0, RecordKind::frames, epoch_);
    }
    ConstBytes open_usual(ConstBytes record, Protection protection, Byte* output);

    // The same for a forwarding record: opens the block's key, and adds the piece to the block.
    // An attached piece stays where it is, on loan.
    void open_forwarding(const Record& record, ForwardedBlock& block, Lender* lender);

    // As open(), in three steps, of which any thread may take the second. `before` records
    // are between the first and the last already.
    [[nodiscard]] bool may_open_aside(const RecordHeader& header, std::size_t before) const {
        return !ended_ && header.epoch == epoch_ && header.sequence == sequence_ + before;
    }
    [[nodiscard]] bool open_aside(Provider& provider, const Record& record, Bytes output) const;
    void count_opened_aside(const Record& record, bool authentic);

  private:
    void begin_turn(std::uint64_t sequence);
    void end_turn();
    void authenticate(const Record& record, Bytes output);
    [[gnu::cold, gnu::noinline]] void authenticate_with_next_key(const Record& record,
                                                                 Bytes output);

    TrafficKey key_;
    std::uint64_t sequence_ = 0;
    std::uint16_t epoch_ = 0;
    bool ended_ = false;
};

} // namespace mpisecure
