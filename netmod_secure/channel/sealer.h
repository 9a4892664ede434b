#pragma once

#include "channel/traffic_key.h"
#include "channel/wire.h"
#include "fabric/sealed_record.h"

namespace mpisecure {

struct RekeyLimits {
    std::size_t bytes;
    std::size_t records;
};

// The sending end of one direction of a pair: its key and its counter.
class Sealer : Pinned {
  public:
    class Sealed final : public SealedRecord {
      public:
        void write_to(Bytes output) override;

      private:
        friend Sealer;
        Sealed(Sealer& sealer, const RecordHeader& header, ConstBytes plaintext)
            : SealedRecord(record_size(header.card.size(), plaintext.size())), sealer_(sealer),
              header_(header), plaintext_(plaintext) {}

        Sealer& sealer_;
        RecordHeader header_;
        ConstBytes plaintext_;
        bool written_ = false;
    };

    Sealer(Provider& provider, Secret key, ProcessId sender, RekeyLimits limits);

    [[nodiscard]] std::uint64_t next_sequence() const { return sequence_; }

    void prepare_next() { key_.provider().prepare(key_.view(), nonce_of(sequence_)); }

    // Spends the next nonce. The card and the plaintext must last until it is written.
    Sealed seal(RecordKind kind, ConstBytes card, ConstBytes plaintext);

  private:
    TrafficKey key_;
    ProcessId sender_;
    RekeyLimits limits_;
    RekeyLimits used_{};
    std::uint64_t sequence_ = 0; // the nonce; it does not restart with a new key
    std::uint16_t epoch_ = 0;
};

} // namespace mpisecure
