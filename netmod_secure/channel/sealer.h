#pragma once

#include "channel/forwarded_block.h"
#include "channel/traffic_key.h"
#include "channel/wire.h"

namespace mpisecure {

struct RekeyLimits {
    std::size_t bytes;
    std::size_t records;
};

// The sending end of one direction of a pair: its key and its counter.
class Sealer : NonCopyable {
  public:
    // A record whose nonce is spent, and which has yet to be written. That happens once, while
    // its card and its plaintext last.
    class Unwritten : NonCopyable {
      public:
        [[nodiscard]] std::size_t size() const { return size_; }
        SealedRecord write_to(Bytes room) {
            return write_with(sealer_.key_.provider(), room, sealer_.key_.state());
        }
        // From any thread, until the key is replaced.
        SealedRecord write_with(Provider& provider, Bytes room, KeyState* state = nullptr);

      private:
        friend Sealer;
        Unwritten(Sealer& sealer, const RecordHeader& header, ConstBytes plaintext,
                  std::size_t size)
            : sealer_(sealer), header_(header), plaintext_(plaintext), size_(size) {}

        Sealer& sealer_;
        RecordHeader header_;
        ConstBytes plaintext_;
        std::size_t size_;
        bool written_ = false;
    };

    Sealer(Provider& provider, Secret key, ProcessId sender, RekeyLimits limits);

    [[nodiscard]] std::uint64_t next_sequence() const { return sequence_; }

    // For a receiver of our own world.
    void use_compact_headers() {
        form_ = sender_.rank <= kMaxCompactRank ? HeaderForm::compact : HeaderForm::full;
    }
    [[nodiscard]] bool has_compact_headers() const { return form_ == HeaderForm::compact; }
    [[nodiscard]] std::size_t size_of(std::size_t card_size, std::size_t plaintext_size,
                                      Protection protection) const {
        return record_size(card_size, plaintext_size, protection, form_,
                           key_.provider().tag_size());
    }
    // Without its piece.
    [[nodiscard]] std::size_t forwarding_size() const {
        return forwarding_record_size(key_.provider().tag_size());
    }

    [[nodiscard]] const Provider& provider() const { return key_.provider(); }
    [[nodiscard]] KeyView key() const { return key_.view(); }
    // The next seal replaces the key.
    [[nodiscard]] bool rekey_due() const {
        return used_.bytes >= limits_.bytes || used_.records >= limits_.records;
    }

    // Each of these spends the next nonce.
    Unwritten seal(RecordKind kind, ConstBytes card, ConstBytes plaintext);
    // Both steps, for frames with a compact header. A short record is sealed where they were
    // written, and then copied: a receiver may be polling the room, and would take its cache line
    // back between our writes.
    SealedRecord seal_frames(const Writer& frames, Bytes room);
    // A forwarding record with as much of the block, from `offset`, as fills the room.
    SealedRecord forward(const ForwardedBlock& block, std::size_t offset, Bytes room);
    // The same with all of a shared block as its attachment.
    SealedRecord attach(const ForwardedBlock& block, Bytes room);
    // The plaintext may already lie at the start of the room.
    ClearRecord leave_clear(RecordKind kind, ConstBytes card, ConstBytes plaintext, Bytes room);

  private:
    [[gnu::cold, gnu::noinline]] void rekey();
    void spend(std::size_t plaintext_size);
    void seal_block_key(const ForwardedBlock& block, std::size_t piece_size, Bytes room);

    TrafficKey key_;
    ProcessId sender_;
    RekeyLimits limits_;
    RekeyLimits used_{};
    std::uint64_t sequence_ = 0; // the nonce; it does not restart with a new key
    std::uint16_t epoch_ = 0;
    HeaderForm form_ = HeaderForm::full;
};

} // namespace mpisecure
