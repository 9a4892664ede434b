// What a send or a receive moves, and how it reports its end.
#pragma once

#include "base/list.h"
#include "protocol/types.h"

namespace mpisecure {

using Envelope = mpisecure_envelope;
using Data = mpisecure_data;
using Gather = mpisecure_gather;
using Sent = mpisecure_sent;
using Status = mpisecure_status;
using Completion = mpisecure_completion;

class ForwardedBlock;

enum class SendMode : bool { standard, synchronous };

// The program's data, or else a collective's sealed block of that size.
struct Payload : Data {
    Payload(const Data& data = {}) : Data(data) {}
    Payload(ForwardedBlock& forwarded, std::size_t block_size)
        : Payload(Data{nullptr, block_size, nullptr}) {
        block = &forwarded;
    }

    ForwardedBlock* block = nullptr;
};

inline void report(const Completion& completion, const Status& status) {
    if (completion.done != nullptr)
        completion.done(completion.context, &status);
}

// Who has called the engine.
enum class Caller : std::uint8_t {
    program,
    thread,           // the progress thread, which runs none of MPICH's completions
    thread_suspended, // the same between two sessions, when no record may take effect
};

// Operations that have ended, and have yet to be reported.
template <class Op>
class Finished {
  public:
    void add(Op& op) {
        (op.completion.when == MPISECURE_ANYWHERE ? for_any_thread_ : for_program_).push_back(op);
        ++size_;
    }
    [[nodiscard]] std::size_t size() const { return size_; }
    // Null if there is none that this caller may report.
    Op* take(Caller caller) {
        List<Op>& list =
            caller == Caller::program && !for_program_.empty() ? for_program_ : for_any_thread_;
        if (list.empty())
            return nullptr;
        --size_;
        return &list.pop_front();
    }

  private:
    List<Op> for_any_thread_;
    List<Op> for_program_;
    std::size_t size_ = 0;
};

// A message that has arrived, and has no receive yet.
struct Message {
    Envelope envelope{};
    std::size_t size = 0;
    std::uint32_t sender = 0; // its rank in its world
};

} // namespace mpisecure
