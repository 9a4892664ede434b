#pragma once

#include "base/io.h"
#include "link/link.h"
#include "link/rdma/ack_watch.h"
#include "link/rdma/datagram/receive_window.h"
#include "link/rdma/datagram/send_window.h"
#include "link/rdma/rail.h"
#include "link/rdma/rdma_address.h"

#include <queue>
#include <random>

namespace mpisecure::rdma {

class RdmaLink;

// What a link keeps only while it has unacknowledged records, and a moment longer.
struct Sending : ListNode {
    Sending(RdmaLink& owner, SendWindow::Pools& pools, std::uint64_t offset)
        : link(owner), window(pools, offset) {}

    RdmaLink& link;
    SendWindow window;
    std::size_t counted_unsent = 0;
    bool has_moved = true; // since its timer last ran
    Deadline moved_at;
    std::uint64_t first_request = 0; // the number of the first status that asked since then
    bool is_answered = false;        // that status, or a later one
    std::optional<Deadline> answered_at;

    // LinkWatch's.
    bool has_moved_lately = true;
    bool is_draining = false;
    unsigned excuses = 0;
    AckWatch watch;
    std::unique_ptr<Probe> probe;
};

// Work that a link leaves until the rails' polls have returned.
struct Event {
    enum class Kind : std::uint8_t { hello, control, sends_much, receives_much, connection_lost };

    RdmaLink* link;
    Kind kind;
    std::vector<Byte> bytes{};
};

// What the links of a process share.
struct Hub : NonCopyable {
    using Timer = std::pair<Deadline, RdmaLink*>;
    struct Later {
        bool operator()(const Timer& one, const Timer& other) const {
            return one.first > other.first;
        }
    };

    Hub(RecordPool& records, const std::vector<Rail>& all_rails)
        : rails(all_rails), pools{records} {}

    const std::vector<Rail>& rails;
    const Card* own = nullptr;
    LinkListener* listener = nullptr;  // during a poll
    bool has_segments_waiting = false; // perhaps, after the latest poll
    SendWindow::Pools pools;
    std::size_t early_bytes = 0;
    Level backlog;
    RdmaCounters counters;
    std::optional<std::minstd_rand> random; // for pauses

    // A link is in each of these at most once.
    std::deque<RdmaLink*> ready;  // to send something
    std::vector<RdmaLink*> owing; // an ack, which may still ride on data
    std::priority_queue<Timer, std::vector<Timer>, Later> timers; // those that have a Sending
    List<Sending> sending;

    std::vector<Event> events; // of one poll, and of the commits before it
    std::deque<std::function<void(LinkListener&)>> reports;
};

// A pair's connection, from the offer on.
struct PairConnection {
    // A segment's prefix is the low half of its offset, the receiver's id for the connection, and
    // the piece's two lowest flags.
    static constexpr unsigned kIdAt = 32;
    static constexpr unsigned kFlagsAt = 62;
    static constexpr std::uint32_t kIdMask = (1U << (kFlagsAt - kIdAt)) - 1;

    RdmaLink& link;
    std::unique_ptr<Connection> end;
    std::uint32_t id;
    std::size_t rail;
    std::uint32_t peers_id = 0; // once it is established
    std::size_t mtu = 0;
};

// How much a pair has exchanged lately. It is ConnectionTable's.
struct Demand {
    std::uint16_t score = 0;
    std::uint16_t epoch = 0;
    std::uint16_t pause = 0; // chances for an offer that are let pass
    std::uint8_t setbacks = 0;
    bool is_hopeless = false;
};

// Both directions between this process and one peer. Its records form one stream, which goes in
// datagrams, or in a connection's segments while there is one. Either way a record is kept until
// the peer has acknowledged it in a datagram, so the loss of a connection loses nothing.
class RdmaLink final : public Link, ReceiveWindow::Sink {
  public:
    static constexpr std::uint8_t kRecordsPerEvent = 64;

    RdmaLink(Hub& hub, ProcessId peer, bool of_other_job);
    virtual ~RdmaLink();

    Bytes reserve(std::size_t size) override;
    void commit(SealedRecord record) override;
    bool drain() override;
    void close() override;
    [[nodiscard]] std::string name() const override;

    [[nodiscard]] ProcessId peer() const { return peer_; }
    [[nodiscard]] bool is_foreign() const { return (sender_ & Datagram::kOtherWorld) != 0; }
    [[nodiscard]] bool is_of_other_job() const { return (sender_ & Datagram::kOtherJob) != 0; }
    [[nodiscard]] bool has_ended() const { return has_ended_; }
    [[nodiscard]] bool has_path() const { return path_ != nullptr; }
    [[nodiscard]] bool is_idle() const { return sending_ == nullptr; }
    [[nodiscard]] Route route() const { return {own_rail_, peers_rail_}; }
    [[nodiscard]] const std::optional<ProbeTarget>& probe_target() const { return probe_target_; }
    Demand& demand() { return demand_; }
    [[nodiscard]] PairConnection* connection() const { return connection_; }
    [[nodiscard]] bool is_connected() const {
        return connection_ != nullptr && connection_->peers_id != 0;
    }

    // A link that only receives needs just this, which the peer's hello gives.
    void set_path(std::unique_ptr<Path> path, Secret key, std::size_t own_rail);
    // Then this lets the engine send.
    void open(std::size_t peers_rail, std::size_t mtu, ProbeTarget probe_target,
              bool connects_at_once);
    // Null when it has gone.
    void set_connection(PairConnection* connection);
    // Outside the engine's calls of reserve() and commit().
    void send_control(ConstBytes control);
    // Gives the adapter something to deliver, so that it ends the connection if the way is dead.
    void test_connection();
    // Tells the listener how the engine's records travel now.
    void report_change(std::string why);
    void fail(std::string cause, bool way_is_dead);

    void on_datagram(const Datagram& datagram);
    void on_segment(std::uint64_t prefix, ConstBytes bytes, Lender* lender);
    // For the hub's lists. serve() is false if the link lacks room, and so stays in its list.
    bool serve();
    void on_ack_delay();
    std::optional<Deadline> on_timer(Deadline now);

  private:
    // In rising order of urgency. A request is a status that wants an ack.
    enum class Owed : std::uint8_t { nothing, ack_soon, ack, request };

    Sending& sending() { return sending_ ? *sending_ : start_sending(); }
    [[gnu::noinline]] Sending& start_sending();
    void stop_sending();
    void end();
    void owe(Owed what);
    void make_ready();
    bool send_records();
    bool send_segment(const Piece& piece, const RecordBuffer& record);
    std::uint64_t send_datagram(const Piece& piece, std::uint32_t flags);
    [[gnu::noinline]] bool send_status();
    [[gnu::noinline]] void on_status(const Datagram& datagram);
    bool receive(const Piece& piece, Lender* lender);
    void note_progress();
    [[gnu::noinline]] void raise(Event::Kind kind, ConstBytes bytes = {});
    void take_record(ConstBytes record, bool is_control, Lender* lender) override;

    Owed owed_ = Owed::nothing;
    bool is_ready_ = false;
    bool is_owing_ = false;
    bool has_ended_ = false;
    bool is_closed_ = false;
    std::uint8_t own_rail_ = 0;
    std::uint8_t peers_rail_ = 0;
    std::uint8_t records_to_send_ = kRecordsPerEvent; // before the next event
    std::uint8_t records_to_receive_ = kRecordsPerEvent;
    std::uint16_t most_payload_ = RdmaAddress::kLeastMtu - Datagram::kMostOverhead;
    std::uint32_t sender_; // as our datagrams name us
    Hub& hub_;
    ProcessId peer_;
    std::optional<ProbeTarget> probe_target_; // once it is open
    Demand demand_;
    Secret key_; // the peer's
    std::unique_ptr<Path> path_;
    PairConnection* connection_ = nullptr;
    std::unique_ptr<Sending> sending_;
    std::uint64_t sent_offset_ = 0; // while there is no Sending
    std::uint64_t transmissions_ = 0;
    std::uint64_t latest_status_ = 0; // the peer's
    ReceiveWindow received_;
};

} // namespace mpisecure::rdma
