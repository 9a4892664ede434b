#pragma once

#include "protocol/ending/disconnects.h"
#include "protocol/ending/termination_detector.h"
#include "protocol/receive/parallel_open.h"
#include "protocol/receive/waiting_records.h"
#include "protocol/rma/origin.h"
#include "protocol/rma/server.h"

namespace mpisecure {

// Takes records from the links. Nothing in them has any effect until their record
// has been authenticated, in its turn; then each frame goes to its owner.
//
// Between two sessions nothing may take effect, so the progress thread parks the records that come
// then, until the program is back.
class Inbox : NonCopyable {
  public:
    // Whom the frames are for.
    struct Owners {
        Sender& sender;
        Receiver& receiver;
        EagerLimits& limits;
        Grants& grants;
        TerminationDetector& termination;
        Disconnects& disconnects;
        rma::Origin& origin;
        rma::Server& server;
        Upcalls& upcalls;
    };

    Inbox(PeerTable& peers, const Owners& owners, ParallelOpen& parallel_open, Counters& counters,
          std::uint32_t rank)
        : peers_(peers), to_(owners), parallel_open_(parallel_open), counters_(counters),
          rank_(rank) {}

    void set_caller(Caller caller) { to_.receiver.set_caller(caller_ = caller); }
    [[nodiscard]] Caller caller() const { return caller_; }

    void take(const IncomingRecord& incoming);
    // Before each poll. True if there were any.
    bool take_parked() { return has_parked_ && caller_ == Caller::program && unpark(); }
    [[nodiscard]] bool has_parked() const { return has_parked_; }
    [[nodiscard]] bool is_full() const { return parked_records_.bytes() >= kMostParked; }
    // After each poll, and never inside one: meets the senders that are new, and takes their
    // records.
    void take_first_records() {
        if (!first_records_.empty()) [[unlikely]]
            meet_senders();
    }
    // Lets what helpers have opened take effect.
    void settle();
    // Fails with an authentication error that names both ranks.
    [[noreturn]] void refuse(std::optional<ProcessId> sender, const char* reason) const;

    // Records that needed the window, from ranks of our own world.
    [[nodiscard]] std::uint64_t opened() const { return opened_; }

  private:
    // One poll may add to that.
    static constexpr std::size_t kMostParked = 16 * kMiB;

    void meet_senders();
    void park(const IncomingRecord& record);
    bool unpark();
    [[noreturn]] void refuse_frames(const Peer& peer, const Malformed& reason) const;
    [[nodiscard]] Peer* sender_of_usual(const IncomingRecord& incoming) const;
    void take_any(const IncomingRecord& incoming);
    // Null if the record waits.
    Peer* admit(const IncomingRecord& incoming);
    // What is to be done for a record that has been opened.
    struct Opened {
        RecordKind kind;
        Protection protection;
        std::size_t size;
        std::size_t sealed_size;
        ConstBytes plaintext;
    };
    void act(Peer& peer, const Opened& record);
    void act(Peer& peer, const Record& record, ConstBytes plaintext) {
        act(peer, {record.header.kind, record.protection, record.size(), record.ciphertext.size(),
                   plaintext});
    }
    // True if any of them needed the window.
    bool read_frames(Peer& peer, ConstBytes frames);
    // Gives the rest.
    Reader dispatch(Peer& peer, frame::Type type, Reader in);
    void read_frame(Peer& peer, frame::Type type, Reader& in);

    PeerTable& peers_;
    Owners to_;
    ParallelOpen& parallel_open_;
    Counters& counters_;
    std::uint32_t rank_;
    Caller caller_ = Caller::program;
    // From ranks whose cards are not yet known. Fetching a card blocks, so they wait until the
    // link's poll has returned. That poll bounds their number.
    WaitingRecords first_records_;
    WaitingRecords parked_records_;
    bool has_parked_ = false;
    BlockPool pool_{64};
    Block scratch_ = pool_.take(kMaxPlaintextSize);
    std::uint64_t opened_ = 0;
};

} // namespace mpisecure
