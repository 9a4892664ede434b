#pragma once

#include "base/slab.h"
#include "protocol/flow/eager_limits.h"
#include "protocol/send/bursts.h"

namespace mpisecure {

// Queues what is to go to each peer, and turns it into records as flow control and the link allow.
// A send is finished once its last record is committed. Only send_small(), end_round(),
// send_notice() and flush() touch a link, so the rest may be called while a record is being
// received.
class Sender : NonCopyable {
  public:
    Sender(Outbox& outbox, Upcalls& upcalls, EagerLimits& limits, Counters& counters)
        : outbox_(outbox), upcalls_(upcalls), limits_(limits), counters_(counters) {}

    // Sends a small message at once, or gathers it, if nothing is queued for that peer.
    Sent send_small(Peer& peer, const Envelope& envelope, const Data& data, Gather gather);
    // At each round of progress. Sends what has been gathered.
    void end_round() { bursts_.end_round(); }
    [[nodiscard]] bool has_gathered() const { return !bursts_.empty() || !gathering_.empty(); }

    SendOp& queue_message(Peer& peer, const Envelope& envelope, const Payload& payload,
                          SendMode mode, Completion completion);

    // Gathers a one-sided frame, until the peer is woken. Gives the `rest` bytes that follow it.
    template <class Frame>
    Writer add_one_sided(Peer& peer, const Frame& head, std::size_t rest = 0) {
        const std::size_t size = frame::size_of<Frame>() + rest;
        const Bytes room = extend_one_sided(peer, size);
        Writer out(room.empty() ? make_one_sided_room(peer, size) : room);
        frame::write(out, head);
        ++one_sided_frames_;
        return out;
    }
    // How many have been added, for any peer.
    [[nodiscard]] std::uint64_t one_sided_frames() const { return one_sided_frames_; }
    // More room, just after the peer's last such frame. Empty if that has left, or there is none.
    static Bytes extend_one_sided(Peer& peer, std::size_t size) {
        const List<SendOp>& queue = peer.send.streams_.one_sided();
        SendOp* last = queue.empty() ? nullptr : &queue.back();
        if (last == nullptr || last->length != 0 ||
            last->bytes_size + size > BlockPool::capacity_of(last->bytes))
            return {};
        last->bytes_size += size;
        return {last->bytes.get() + last->bytes_size - size, size};
    }
    // The stream of the frame that was added last. Any thread may report its end.
    void stream_one_sided(Peer& peer, Bytes stream, decltype(Completion::done) done = nullptr,
                          void* context = nullptr);
    // Whether its one-sided frames fill a record.
    bool has_gathered_enough(Peer& peer);
    // Wakes every peer for which one-sided frames have been gathered.
    void wake_gathering() {
        for (Peer* peer : gathering_)
            wake(*peer);
        gathering_.clear();
    }

    template <class Frame>
    void queue_control(Peer& peer, const Frame& control, Completion completion = {}) {
        SendOp& op = create(peer, SendOp::Kind::control, {}, completion);
        set_frame(op, control);
        enqueue(peer.send.controls_, op);
    }

    // For a frame that needs no window, and so goes ahead of the queues.
    template <class Frame>
    void send_notice(Peer& peer, const Frame& notice) {
        static_assert(!frame::needs_window(Frame::kType));
        std::array<Byte, frame::kMaxFixedSize> plaintext{};
        Writer out(plaintext);
        frame::write(out, notice);
        post_or_hold(peer, RecordKind::frames, out.written(), Windowed::no);
    }

    void cancel(SendOp& op);

    void on_cts(Peer& peer, const frame::Cts& cts);
    void on_matched(Peer& peer, const frame::Matched& matched);
    void on_cancelled(Peer& peer, const frame::Cancelled& cancelled);
    // The peer's connection has ended. Fails if a message for it is still queued.
    void abandon(Peer& peer);

    // Something has changed that may let the peer be sent to.
    void wake(Peer& peer) {
        if (!peer.send.linked() && (peer.send.has_queued() || peer.receive_flow.must_send_update()))
            ready_.push_back(peer.send);
    }
    // After a poll: wakes the peers whose links had no room.
    void retry_blocked() {
        while (!blocked_.empty())
            ready_.push_back(blocked_.front());
    }
    [[nodiscard]] bool has_ready_peer() const { return !ready_.empty(); }
    // Gives each woken peer one turn.
    void flush();

    [[nodiscard]] bool has_finished() const { return finished_.size() != 0; }
    // True if it has reported any.
    bool report_finished(Caller caller);
    [[nodiscard]] bool has_unfinished() const { return ops_.in_use() != finished_.size(); }
    [[nodiscard]] bool waits_for_room() const { return !blocked_.empty() || !bursts_.empty(); }

    // Whether everything has reached its link, or waits for a CTS.
    [[nodiscard]] bool idle() const {
        return queued_ == 0 && held_records_ == 0 && bursts_.empty();
    }

  private:
    static constexpr std::size_t kScratchSize = kMaxPlaintextSize + kMaxElementSize;

    enum class Turn : std::uint8_t { done, unfinished, blocked };

    template <class Frame>
    void set_frame(SendOp& op, const Frame& head) {
        op.bytes = frames_.take(frame::kMaxFixedSize);
        Writer out({op.bytes.get(), frame::kMaxFixedSize});
        frame::write(out, head);
        op.bytes_size = out.size();
    }

    Bytes make_one_sided_room(Peer& peer, std::size_t size);

    SendOp& create(Peer& peer, SendOp::Kind kind, const Payload& payload, Completion completion);
    void enqueue(List<SendOp>& queue, SendOp& op);
    void enqueue_stream(SendOp& op);
    void count_queued(SendOp& op);
    void dequeue(SendOp& op);
    void finish(SendOp& op);
    void finish_cancelled(SendOp& op);
    SendOp& answered(Peer& peer, std::uint32_t id);

    // In sender_records.cpp.
    Turn take_turn(Peer& peer);
    Turn post_records(Peer& peer);
    void post_or_hold(Peer& peer, RecordKind kind, ConstBytes plaintext, Windowed windowed);
    void finish_after_held(SendOp& op);
    bool post_held(Peer& peer);
    void drop_held(SendOp& record);
    bool post_frames(Peer& peer);
    bool post_bulk(SendOp& op);
    bool add_control(SendOp& op);
    bool add_message(SendOp& op);
    bool add_long_eager(SendOp& op, bool granted);
    void await_answer(SendOp& op);
    void add_stream_starts(Peer& peer);
    bool add_stream_start(SendOp& op);
    void add_payload(Writer& out, SendOp& op);
    void write_payload(Writer& out, SendOp& op);
    std::size_t pack(SendOp& op, Bytes room, std::size_t wanted);

    Outbox& outbox_;
    Upcalls& upcalls_;
    EagerLimits& limits_;
    Counters& counters_;
    RecordBuilder builder_{outbox_, counters_};
    Bursts bursts_{builder_, outbox_, upcalls_};
    BlockPool frames_{kCacheLine};
    Block scratch_ = frames_.take(kScratchSize);
    Slab<SendOp> ops_;
    List<SendSide> ready_;
    List<SendSide> blocked_;
    std::vector<Peer*> gathering_; // one-sided frames; some may have been woken since
    List<SendOp> ending_;          // their last bytes are in the open record
    Finished<SendOp> finished_;
    std::uint64_t one_sided_frames_ = 0;
    std::size_t queued_ = 0;
    std::size_t held_records_ = 0;
};

} // namespace mpisecure
