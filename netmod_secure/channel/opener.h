#pragma once

#include "channel/traffic_key.h"
#include "channel/wire.h"

#include <map>
#include <optional>

namespace mpisecure {

// The receiving end of one direction of a pair. Records open in sequence, once.
// A record that is refused throws Malformed, and so does every later one.
class Opener : Pinned {
  public:
    Opener(Provider& provider, Secret key) : key_(provider, std::move(key)) {}

    [[nodiscard]] std::uint64_t next_sequence() const { return sequence_; }
    // Later records have come, and the next has not.
    [[nodiscard]] bool has_gap() const { return !held_.empty(); }

    void prepare_next() { key_.provider().prepare(key_.view(), nonce_of(sequence_)); }

    // Opens the next record into `output`, which holds zeros if it is refused.
    void open(const Record& record, Bytes output);

    // Keeps, still sealed, a record that has overtaken others. It is checked now:
    // an altered sequence number would otherwise wait for ever, unnoticed.
    void hold(const Record& record, Bytes scratch);

    // The next record, if it has been held.
    std::optional<std::vector<Byte>> take_held();

  private:
    void authenticate(const Record& record, Bytes output, bool advance);

    TrafficKey key_;
    std::uint64_t sequence_ = 0;
    std::uint16_t epoch_ = 0;
    bool ended_ = false;
    std::size_t held_bytes_ = 0;
    std::map<std::uint64_t, std::vector<Byte>> held_;
};

} // namespace mpisecure
