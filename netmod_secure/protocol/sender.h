#pragma once

#include "protocol/eager_limits.h"
#include "protocol/outbox.h"

namespace mpisecure {

struct SendOp : ListNode {
    enum class Kind : std::uint8_t { standard, synchronous, active, control };
    enum class State : std::uint8_t {
        queued,
        awaiting_cts, // waiting for the receiver to accept
        cleared,      // in the queue of streams
        streaming,    // its bulk records are going out
        sealed,
        finished,
    };

    std::uint32_t id = 0;
    Kind kind = Kind::standard;
    State state = State::queued;
    bool cancel_asked = false;
    bool cancelled = false;
    bool stalled = false;   // for credit
    bool overtaken = false; // by a long eager message
    Peer* peer = nullptr;
    Envelope envelope{};
    Data data{};
    void* cookie = nullptr;
    unsigned* pending = nullptr;               // lowered in place of telling the host
    const ForwardedBlock* forwarded = nullptr; // in place of the data

    // The frame that begins a stream, or the whole of a control.
    Block frame;
    std::size_t frame_size = 0;

    std::size_t length = 0; // less than data.size if the receiver has less room
    std::size_t offset = 0;
    std::uint64_t last_sequence = 0;
};

// Queues what is to go to each peer, and turns it into records as flow control allows.
// Only flush() sends, so the rest may be called while a record is being received.
class Sender : NonCopyable {
  public:
    Sender(Outbox& outbox, Host& host, EagerLimits& limits, Counters& counters)
        : outbox_(outbox), host_(host), limits_(limits), counters_(counters) {}

    // Sends a small message at once if nothing is queued for that peer.
    // `held` is set if the fabric still has it. Not while a record is being received.
    bool send_at_once(Peer& peer, const Envelope& envelope, const Data& data, SendOp*& held);
    SendOp& queue_message(Peer& peer, const Envelope& envelope, const Data& data, bool synchronous);
    void queue_active(Peer& peer, std::uint16_t handler, ConstBytes header, const Data& data,
                      void* cookie);

    template <class Frame>
    void queue_control(Peer& peer, const Frame& control) {
        SendOp& op = create(peer, SendOp::Kind::control, {});
        set_frame(op, control, {});
        enqueue(peer.controls, op);
    }

    void cancel(SendOp& op);

    void on_cts(Peer& peer, const frame::Cts& cts);
    void on_cancelled(Peer& peer, const frame::Cancelled& cancelled);
    void on_record_left(Peer& peer);

    // Something has changed that may let the peer be sent to.
    void wake(Peer& peer) {
        if (!peer.linked() && (peer.queued != 0 || peer.receive_flow.update_due()))
            ready_.push_back(peer);
    }
    [[nodiscard]] bool has_ready_peer() const { return !ready_.empty(); }
    // Gives each woken peer one turn.
    void flush();

    [[nodiscard]] bool has_finished() const { return !finished_.empty(); }
    // Tells the host of finished operations.
    void report_finished();
    // Frees an operation, for a caller that has seen it finished.
    void dispose(SendOp& op);

    [[nodiscard]] bool idle() const { return queued_ == 0; }

  private:
    template <class Frame>
    void set_frame(SendOp& op, const Frame& head, ConstBytes tail) {
        const std::size_t room = frame::kMaxFixedSize + tail.size();
        op.frame = frames_.take(room);
        Writer out({op.frame.get(), room});
        frame::write(out, head);
        out.put(tail);
        op.frame_size = out.size();
    }

    SendOp& create(Peer& peer, SendOp::Kind kind, const Data& data);
    void enqueue(List<SendOp>& queue, SendOp& op);
    void dequeue(SendOp& op);
    void mark_sealed(SendOp& op, std::uint64_t last_sequence);
    void finish(SendOp& op);
    void finish_departed(Peer& peer);
    SendOp& answered(Peer& peer, std::uint32_t id);

    // In sender_records.cpp.
    class Draft;
    bool take_turn(Peer& peer);
    bool post_frames(Peer& peer);
    bool post_bulk(Peer& peer);
    bool add_control(Draft& draft, SendOp& op);
    bool add_message(Draft& draft, SendOp& op);
    bool add_long_eager(Draft& draft, SendOp& op);
    bool add_stream_start(Draft& draft, SendOp& op);
    void add_payload(Writer& out, SendOp& op);
    std::size_t pack(SendOp& op, Bytes room, std::size_t wanted);

    Outbox& outbox_;
    Host& host_;
    EagerLimits& limits_;
    Counters& counters_;
    BlockPool frames_{64};
    Block scratch_ = frames_.take(kMaxPlaintextSize + kMaxElementSize);
    Slab<SendOp> ops_;
    List<Peer> ready_;
    List<SendOp> finished_;
    std::size_t queued_ = 0;
};

} // namespace mpisecure
