#pragma once

#include "protocol/flow/grants.h"
#include "protocol/receive/sink.h"
#include "protocol/receive/unexpected_messages.h"

namespace mpisecure {

class Receiver;

// Takes a stream's bytes once they are authentic, in pieces of any size.
class StreamConsumer {
  public:
    virtual void take(ConstBytes bytes) = 0;

  protected:
    ~StreamConsumer() = default;
};

struct ReceiveOp : PostedQueue::Entry {
    enum class State : std::uint8_t { posted, cleared, streaming, answering, finished };

    std::uint32_t id = 0;
    State state = State::posted;
    const Peer* peer = nullptr;
    Receiver* receiver = nullptr;         // while its answer has yet to leave
    UnexpectedMessage* filling = nullptr; // if it only stores an unexpected message
    ReceiveOp* interrupted = nullptr;     // the stream that goes on after this one
    Completion completion{};
    // Either may take the place of the sink.
    ForwardedBlock* block = nullptr;
    StreamConsumer* consumer = nullptr;
    Sink sink;
    Status status{};
    std::size_t remaining = 0;
};

// Matches messages with receives, and delivers their bytes. Every frame that it is
// given has been authenticated; one that breaks the protocol throws Malformed.
class Receiver : NonCopyable {
  public:
    static constexpr std::size_t kLongestSmall = 16 * kKiB;

    Receiver(UnexpectedMessages& unexpected, Sender& sender, Grants& grants, Upcalls& upcalls,
             MatchOptions matching, Counters& counters)
        : unexpected_(unexpected), sender_(sender), grants_(grants), upcalls_(upcalls),
          waiting_(counters.posted), posted_(matching) {}

    void set_caller(Caller caller) { caller_ = caller; }

    ReceiveOp& receive(const MatchKey& pattern, const Data& data, Completion completion);
    ReceiveOp& receive(UnexpectedMessage& matched, const Payload& payload, Completion completion);
    void cancel(ReceiveOp& op);

    bool deliver_if_posted(const Envelope& envelope, ConstBytes payload);
    // Reads the frame's payload.
    void on_eager(Peer& peer, const frame::Eager& eager, Reader& in);
    // Each reads one frame, with its payload.
    void on_long_eager(Peer& peer, Reader& in);
    void on_synchronous(Peer& peer, Reader& in);
    void on_rts(Peer& peer, Reader& in);
    void on_data(Peer& peer, Reader& in);
    void on_cancel(Peer& peer, Reader& in);
    // For the stream that a one-sided frame begins. With a consumer, `place` gives only its size.
    void receive_stream(Peer& peer, const Data& place, StreamConsumer* consumer,
                        Completion completion);

    // Where to open the peer's next bulk record: in the posted buffer itself if that is
    // contiguous, otherwise in `scratch`. A window's memory is never opened into.
    static Bytes bulk_destination(const Peer& peer, Bytes scratch);
    // The rest of that posted buffer, or nothing.
    static Bytes room_in_place(const Peer& peer);
    // How much has yet to come, if the stream has a consumer.
    static std::size_t left_to_consume(const Peer& peer) {
        const ReceiveOp* op = peer.receive.stream_;
        return op != nullptr && op->consumer != nullptr ? op->remaining : 0;
    }
    // The size of the message that they belong to.
    static std::size_t stream_size(const Peer& peer) { return peer.receive.stream_->status.sent; }
    void on_bulk(Peer& peer, ConstBytes plaintext);
    // The same two for a forwarding record.
    static ForwardedBlock& block_destination(const Peer& peer);
    void on_forwarding_record(Peer& peer, std::size_t size) { advance_stream(peer, size); }

    [[nodiscard]] bool has_finished() const { return finished_.size() != 0; }
    // True if it has reported any.
    bool report_finished(Caller caller);
    // Whether a receive is unfinished that is too long for a small message.
    [[nodiscard]] bool has_long_ones() const { return long_ones_ != 0; }

  private:
    ReceiveOp& create(const Payload& payload, Completion completion);
    ReceiveOp* take_posted(const Envelope& envelope);
    void take_over(ReceiveOp& op, UnexpectedMessage& message);
    static void stream_into(ReceiveOp& op, Peer& peer, std::size_t remaining);
    void deliver(ReceiveOp& op, const Envelope& envelope, ConstBytes payload);
    static ConstBytes take_eager(Peer& peer, std::size_t size, Reader& in);
    void deliver_and_answer(ReceiveOp& op, Peer& peer, const frame::Synchronous& message,
                            ConstBytes payload);
    void send_cts(ReceiveOp& op, Peer& peer, const frame::Rts& rts);
    void advance_stream(Peer& peer, std::size_t size);
    void finish(ReceiveOp& op);
    void dispose(ReceiveOp& op);

    UnexpectedMessages& unexpected_;
    Sender& sender_;
    Grants& grants_;
    Upcalls& upcalls_;
    Level& waiting_;
    Slab<ReceiveOp> ops_;
    PostedQueue posted_;
    Finished<ReceiveOp> finished_;
    std::size_t long_ones_ = 0;
    Caller caller_ = Caller::program;
};

} // namespace mpisecure
