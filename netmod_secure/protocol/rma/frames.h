// The frames of one-sided operations. Between two processes they keep their order.
#pragma once

#include "protocol/frames.h"
#include "protocol/rma/types.h"

namespace mpisecure::rma {

using Effect = mpisecure_effect;

constexpr bool is_atomic(std::uint8_t action) {
    return action >= MPISECURE_ACCUMULATE;
}

inline bool has_result(std::uint8_t action) {
    return mpisecure_has_result(action);
}

// For so many bytes of the window.
inline std::size_t operand_size(std::uint8_t action, std::size_t size) {
    if (!mpisecure_has_operand(action))
        return 0;
    return action == MPISECURE_COMPARE_SWAP ? 2 * size : size;
}

// An operation is cut into pieces. One of up to this size may be scattered over the window, and its
// operand and result lie in their frames. A longer one is contiguous, and they are streams.
constexpr std::size_t kLongestInline = 16 * kKiB;
// A stream reads as it is sent. A fetch has to read when it arrives, so its stream is of a copy.
constexpr std::size_t longest_piece(std::uint8_t action) {
    if (action == MPISECURE_FETCH)
        return 512 * kKiB;
    return action <= MPISECURE_ACCUMULATE ? kGiB : kLongestInline;
}

// What an origin may send behind a lock request, until it knows that it has the lock.
constexpr std::size_t kMostBehindLock = 32 * kKiB;

// One piece. A Reduction follows if it is atomic, then a fetch's id if it has a result, then its
// runs if it is scattered, and then its operand. A repeat is the same piece at another place: the
// distance from the one before, and its operand. The results of all share one reply.
struct Piece {
    static constexpr frame::Type kType = frame::Type::piece;
    static constexpr std::uint8_t kScattered = 0x80;
    std::uint8_t action;
    std::uint16_t window;
    std::uint64_t offset;
    std::uint32_t size;
    std::uint8_t repeats = 0;
    auto fields() { return std::tie(action, window, offset, size, repeats); }
    // In a frame that is already written, and whose fields end at `end`.
    static Byte& repeats_before(Byte* end) { return *(end - sizeof repeats); }
};

constexpr std::size_t kReductionSize = 5;

// The result follows.
struct Reply {
    static constexpr frame::Type kType = frame::Type::reply;
    std::uint32_t fetch_id;
    auto fields() { return std::tie(fetch_id); }
};

// In place of a reply, for a piece that leaves the window.
struct Refusal {
    static constexpr frame::Type kType = frame::Type::refusal;
    std::uint32_t fetch_id;
    auto fields() { return std::tie(fetch_id); }
};

struct Sync {
    static constexpr frame::Type kType = frame::Type::sync;
    enum Step : std::uint8_t {
        // To a target.
        lock_shared,
        lock_exclusive,
        lock_all,
        unlock,
        flush,
        complete,
        fence,
        // To an origin.
        post,
        flushed,
        refused, // a piece with no result
    };
    std::uint8_t step;
    std::uint16_t window;
    std::uint32_t rank; // the sender's, in the window
    auto fields() { return std::tie(step, window, rank); }
};

} // namespace mpisecure::rma
