#pragma once

#include "base/block_pool.h"
#include "base/list.h"
#include "channel/wire.h"
#include "protocol/frames.h"
#include "protocol/payload.h"

namespace mpisecure {

struct Peer;

// Whether a record counts against the window, and towards the job's end.
enum class Windowed : bool { no, yes };

struct SendOp : ListNode {
    enum class Kind : std::uint8_t {
        message,
        one_sided, // its frames, and perhaps the stream of the last
        control,   // a frame of the protocol's own
        record,    // a whole record, held until its link has room
    };
    enum class State : std::uint8_t {
        queued,
        awaiting_cts,
        cleared,   // its stream may begin
        streaming, // its bulk records are going out
        held,      // its last bytes are in a held record
        finished,
    };

    std::uint32_t id = 0;
    Kind kind = Kind::message;
    SendMode mode = SendMode::standard;
    State state = State::queued;
    bool cancel_asked = false;
    bool cancelled = false;
    bool has_left = false;  // with its RTS
    bool stalled = false;   // for credit
    bool overtaken = false; // by a long eager message
    RecordKind record_kind = RecordKind::frames;
    Windowed windowed = Windowed::yes;
    Peer* peer = nullptr;
    Envelope envelope{};
    Payload payload;
    Completion completion{};

    // The frame that begins a stream, or the whole of a control or a record.
    Block bytes;
    std::size_t bytes_size = 0;

    std::size_t length = 0; // less than the payload's size if the receiver has less room
    std::size_t offset = 0;

    // Whether its bytes follow its frames in the same record.
    [[nodiscard]] bool is_inline() const {
        return payload.block == nullptr && length <= frame::kMaxInlineSize;
    }
};

} // namespace mpisecure
