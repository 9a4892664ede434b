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
    class Sealed final : public SealedRecord {
      public:
        void write_to(Bytes output) override { write_with(sealer_.key_.provider(), output); }
        // From any thread, until the key is replaced.
        void write_with(Provider& provider, Bytes output);

      private:
        friend Sealer;
        Sealed(Sealer& sealer, const RecordHeader& header, ConstBytes plaintext,
               const Byte* forwarded)
            : SealedRecord(record_size(header, plaintext.size())), sealer_(sealer), header_(header),
              plaintext_(plaintext), forwarded_(forwarded) {}

        Sealer& sealer_;
        RecordHeader header_;
        ConstBytes plaintext_;
        const Byte* forwarded_;
    };

    class Clear final : public ClearRecord {
      public:
        void write_to(Bytes output) override;

      private:
        friend Sealer;
        Clear(const RecordHeader& header, ConstBytes plaintext)
            : ClearRecord(record_size(header.card.size(), plaintext.size()) - kTagSize),
              header_(header), plaintext_(plaintext) {}

        RecordHeader header_;
        ConstBytes plaintext_;
    };

    Sealer(Provider& provider, Secret key, ProcessId sender, RekeyLimits limits);

    [[nodiscard]] std::uint64_t next_sequence() const { return sequence_; }

    [[nodiscard]] KeyView key() const { return key_.view(); }
    // The next seal replaces the key.
    [[nodiscard]] bool rekey_due() const {
        return used_.bytes >= limits_.bytes || used_.records >= limits_.records;
    }

    void prepare_next(std::size_t size) {
        key_.provider().prepare(key_.view(), nonce_of(sequence_), size);
    }

    // Spends the next nonce. The card and the plaintext must last until it is written.
    Sealed seal(RecordKind kind, ConstBytes card, ConstBytes plaintext);
    // The same for a piece of a forwarded block, whose key is the plaintext.
    Sealed carry(const ForwardedBlock& forwarded, std::size_t offset, std::size_t size);
    // The same for a NodeEndpoint.
    Clear leave_clear(RecordKind kind, ConstBytes card, ConstBytes plaintext) {
        return {{sender_, kind, epoch_, sequence_++, card}, plaintext};
    }

  private:
    void spend(std::size_t plaintext_size);

    TrafficKey key_;
    ProcessId sender_;
    RekeyLimits limits_;
    RekeyLimits used_{};
    std::uint64_t sequence_ = 0; // the nonce; it does not restart with a new key
    std::uint16_t epoch_ = 0;
};

} // namespace mpisecure
