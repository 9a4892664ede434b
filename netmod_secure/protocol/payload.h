// What a send or a receive moves, and how it reports its end.
#pragma once

#include "protocol/types.h"

namespace mpisecure {

using Envelope = mpisecure_envelope;
using Data = mpisecure_data;
using Sent = mpisecure_sent;
using Status = mpisecure_status;
using Completion = mpisecure_completion;

class ForwardedBlock;

enum class SendMode : std::uint8_t {
    standard,
    synchronous,
    eager, // as standard, but up to kMaxEagerSize unless EAGER_LIMIT says otherwise
};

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

// A message that has arrived, and has no receive yet.
struct Message {
    Envelope envelope{};
    std::size_t size = 0;
    std::uint32_t sender = 0; // its rank in its world
};

} // namespace mpisecure
