#pragma once

#include "protocol/send/send_op.h"

namespace mpisecure {

// One peer's streams: the payloads that go in bulk records. Those belong to the stream that began
// last, so a short stream can interrupt a long one. Matching has already put messages in MPI's
// order. One-sided frames have no matching, so they never pass each other or their streams.
class StreamQueue {
  public:
    void add(SendOp& op);
    // Which stream's frame may go in the next record, if any.
    SendOp* next_to_begin();

    // The one-sided frames that have yet to go into a record.
    [[nodiscard]] const List<SendOp>& one_sided() const { return one_sided_; }
    // A running count, which wraps.
    [[nodiscard]] std::uint32_t one_sided_added() const { return one_sided_added_; }

    enum class Admission : std::uint8_t { now, soon, late };
    // When a long eager message could begin, which is not in this queue.
    Admission admit(std::size_t length);

    void begin(SendOp& op);
    // Null if no stream has begun.
    [[nodiscard]] SendOp* current() const { return begun_.empty() ? nullptr : &begun_.front(); }
    // The current stream has sent more. After its last byte, the caller unlinks it.
    void note_record(const SendOp& op);

  private:
    SendOp* oldest();
    SendOp* find_cleared(std::size_t left_of_current);

    List<SendOp> cleared_;
    List<SendOp> one_sided_;
    List<SendOp> begun_;       // the latest first
    std::size_t shortest_ = 0; // none in cleared_ is shorter
    std::uint32_t one_sided_added_ = 0;
    // A stream sends a record between two interruptions, so that it cannot starve.
    bool current_has_sent_ = false;
    bool in_one_sided_ = false;
    bool one_sided_began_last_ = false;
};

} // namespace mpisecure
