// What a record of frames holds, once opened. doc/protocol.md describes each frame.
#pragma once

#include "base/limits.h"
#include "protocol/types.h"

#include <tuple>

namespace mpisecure::frame {

enum class Type : std::uint8_t {
    update = 1,
    eager,
    rts,
    cts,
    data,
    size_claim,
    cancel,
    cancelled,
    record_counts,
    wave_result,
    disconnect,
    long_eager,
    limit_request,
    grant,
    recall,
    release,
    short_eager,
    port,
    suspend,
    synchronous,
    matched,
    // In rma/frames.h.
    piece,
    reply,
    refusal,
    sync,
};

// The payload of a data frame follows in the same record up to this
// size, and in bulk records above it.
constexpr std::size_t kMaxInlineSize = 8 * kKiB;

// A stream may begin inside another that has far more left. That one goes on when it has ended.
constexpr bool may_interrupt(std::size_t length, std::size_t left_of_other) {
    return length <= left_of_other / 4;
}

// No frame is longer, without what follows it.
constexpr std::size_t kMaxFixedSize = 32;
constexpr std::size_t kEnvelopeSize = 13;

struct Update {
    static constexpr Type kType = Type::update;
    std::uint64_t opened;
    std::uint64_t credit_returned;
    std::uint8_t congested;
    auto fields() { return std::tie(opened, credit_returned, congested); }
};

struct Eager {
    static constexpr Type kType = Type::eager;
    mpisecure_envelope envelope;
    std::uint32_t size;
    auto fields() { return std::tie(envelope, size); }
};

// The same in 11 bytes, for the usual envelope.
struct ShortEager {
    static constexpr Type kType = Type::short_eager;
    std::uint16_t context;
    std::uint16_t source;
    std::uint32_t tag;
    std::uint16_t size;
    auto fields() { return std::tie(context, source, tag, size); }

    static bool can_hold(const Eager& eager) {
        const auto source = static_cast<std::uint32_t>(eager.envelope.source);
        return (eager.envelope.context | source | eager.size) <= UINT16_MAX &&
               eager.envelope.marks == 0;
    }
    [[nodiscard]] Eager widened() const {
        expect(tag <= INT32_MAX, "a message has a negative source or tag");
        return {{context, source, static_cast<std::int32_t>(tag), 0}, size};
    }
};

struct Rts {
    static constexpr Type kType = Type::rts;
    mpisecure_envelope envelope;
    std::uint32_t send_id;
    std::uint64_t size;
    auto fields() { return std::tie(envelope, send_id, size); }
};

// An RTS that brings its message along. It is answered with Matched.
struct Synchronous {
    static constexpr Type kType = Type::synchronous;
    mpisecure_envelope envelope;
    std::uint32_t send_id;
    std::uint32_t size;
    auto fields() { return std::tie(envelope, send_id, size); }
};

struct Matched {
    static constexpr Type kType = Type::matched;
    std::uint32_t send_id;
    auto fields() { return std::tie(send_id); }
};

struct Cts {
    static constexpr Type kType = Type::cts;
    std::uint32_t send_id;
    std::uint32_t receive_id;
    std::uint64_t size;
    auto fields() { return std::tie(send_id, receive_id, size); }
};

struct Data {
    static constexpr Type kType = Type::data;
    std::uint32_t receive_id;
    auto fields() { return std::tie(receive_id); }
};

// "In collective call `number` on this communicator, world rank `rank` runs one of our algorithms
// on blocks of this size."
struct SizeClaim {
    static constexpr Type kType = Type::size_claim;
    std::uint64_t communicator = 0;
    std::uint64_t number = 0;
    std::uint64_t block = 0;
    std::uint32_t rank = 0;
    auto fields() { return std::tie(communicator, number, block, rank); }
};

struct Cancel {
    static constexpr Type kType = Type::cancel;
    mpisecure_envelope envelope;
    std::uint32_t send_id;
    auto fields() { return std::tie(envelope, send_id); }
};

struct Cancelled {
    static constexpr Type kType = Type::cancelled;
    std::uint32_t send_id;
    auto fields() { return std::tie(send_id); }
};

struct RecordCounts {
    static constexpr Type kType = Type::record_counts;
    std::uint64_t sent;
    std::uint64_t opened;
    std::uint8_t stays = 0; // some rank still needs MPI
    auto fields() { return std::tie(sent, opened, stays); }
};

struct WaveResult {
    static constexpr Type kType = Type::wave_result;
    std::uint8_t finished;
    std::uint8_t stays = 0;
    auto fields() { return std::tie(finished, stays); }
};

struct Disconnect {
    static constexpr Type kType = Type::disconnect;
    static auto fields() { return std::tie(); }
};

struct Suspend {
    static constexpr Type kType = Type::suspend;
    static auto fields() { return std::tie(); }
};

struct LongEager {
    static constexpr Type kType = Type::long_eager;
    mpisecure_envelope envelope;
    std::uint32_t size;
    std::uint8_t granted; // or else it spends credit
    auto fields() { return std::tie(envelope, size, granted); }
};

struct LimitRequest {
    static constexpr Type kType = Type::limit_request;
    std::uint32_t bytes;
    auto fields() { return std::tie(bytes); }
};

struct Grant {
    static constexpr Type kType = Type::grant;
    std::uint32_t bytes;
    std::uint8_t answer; // to a limit request, and not a renewal
    auto fields() { return std::tie(bytes, answer); }
};

struct Recall {
    static constexpr Type kType = Type::recall;
    static auto fields() { return std::tie(); }
};

struct Release {
    static constexpr Type kType = Type::release;
    static auto fields() { return std::tie(); }
};

// A step of the handshake between MPI_Comm_connect and MPI_Comm_accept.
struct MpiPort {
    static constexpr Type kType = Type::port;
    enum Step : std::uint8_t { request, offer, confirmation, refusal, withdrawal };
    std::uint8_t step;
    std::uint64_t port;
    std::uint64_t attempt;
    std::uint32_t context;
    auto fields() { return std::tie(step, port, attempt, context); }
};

// A record that holds only the others is sent whatever the window says.
constexpr bool needs_window(Type type) {
    return type != Type::update && type != Type::record_counts && type != Type::wave_result &&
           type != Type::disconnect && type != Type::suspend;
}

template <std::unsigned_integral T>
void write_field(Writer& out, T value) {
    out.put(value);
}

inline void write_field(Writer& out, const mpisecure_envelope& envelope) {
    out.put(envelope.context);
    out.put(static_cast<std::uint32_t>(envelope.source));
    out.put(static_cast<std::uint32_t>(envelope.tag));
    out.put(envelope.marks);
}

template <std::unsigned_integral T>
void read_field(Reader& in, T& value) {
    value = in.get<T>();
}

inline void read_field(Reader& in, mpisecure_envelope& envelope) {
    envelope = {in.get<std::uint32_t>(), static_cast<std::int32_t>(in.get<std::uint32_t>()),
                static_cast<std::int32_t>(in.get<std::uint32_t>()), in.get<std::uint8_t>()};
    expect(envelope.source >= 0 && envelope.tag >= 0, "a message has a negative source or tag");
}

// With its type, and without any payload.
template <class Frame>
std::size_t size_of() {
    auto size = []<class Field>(const Field& /*any*/) {
        return std::is_integral_v<Field> ? sizeof(Field) : kEnvelopeSize;
    };
    Frame frame{};
    return std::apply([&](const auto&... field) { return (sizeof(Type) + ... + size(field)); },
                      frame.fields());
}

template <class Frame>
[[gnu::flatten]] void write(Writer& out, Frame frame) {
    Writer fixed(out.reserve(size_of<Frame>())); // one bounds check
    fixed.put(static_cast<std::uint8_t>(Frame::kType));
    std::apply([&](const auto&... field) { (write_field(fixed, field), ...); }, frame.fields());
}

// An eager frame in the shortest form that holds it. These two leave out the payload.
inline std::size_t shortest_size_of(const Eager& eager) {
    return ShortEager::can_hold(eager) ? size_of<ShortEager>() : size_of<Eager>();
}

inline void write_shortest(Writer& out, const Eager& eager) {
    if (!ShortEager::can_hold(eager)) [[unlikely]]
        return write(out, eager);
    write(out, ShortEager{static_cast<std::uint16_t>(eager.envelope.context),
                          static_cast<std::uint16_t>(eager.envelope.source),
                          static_cast<std::uint32_t>(eager.envelope.tag),
                          static_cast<std::uint16_t>(eager.size)});
}

// Reads what follows the type.
template <class Frame>
[[gnu::flatten]] Frame read(Reader& in) {
    Frame frame{};
    Reader fixed(in.take(size_of<Frame>() - sizeof(Type)));
    std::apply([&](auto&... field) { (read_field(fixed, field), ...); }, frame.fields());
    return frame;
}

} // namespace mpisecure::frame
