// A link moves whole records to one peer, in order. A transport makes all of a process's links of
// one kind, and receives from them. test/unit/link/link_contract_test.cpp holds every kind to these
// rules.
//
// The caller serialises its calls. No call blocks, or waits for a peer.
#pragma once

#include "base/level.h"
#include "base/limits.h"
#include "keys/key_schedule.h"
#include "link/records.h"
#include "net/poll_set.h"

#include <string>
#include <vector>

namespace mpisecure {

class LocalLink;

// The way to a peer has failed, which is often the mere result of another fault.
class Unreachable : public Error {
  public:
    using Error::Error;
};

// How much plaintext a record should hold to suit a link. Any size up to the limit works.
struct RecordSizes {
    std::size_t usual = 0;
    std::size_t cost = usual;          // the bytes that take as long as one more record does
    std::size_t burst = usual;         // of small messages that are sent one after the other
    std::size_t one_sided = 16 * kKiB; // the same of one-sided operations
    std::size_t unit = usual; // each of these that a record begins costs as much as a record
};

class Link : NonCopyable {
  public:
    // Room in the link's own memory for a record of this size, at most kMaxRecordSize. Empty if
    // there is none: try again after a poll. Several rooms may be reserved at once. All must be
    // committed, in that order, before the next poll or any other link's reserve().
    virtual Bytes reserve(std::size_t size) = 0;
    // The same for a record that will have an attachment.
    virtual Bytes reserve_with_attachment(std::size_t size) { return reserve(size); }
    // The record was sealed in the oldest reserved room. It now belongs to the link. What
    // cannot leave at once does in later polls, which also report any failure.
    virtual void commit(SealedRecord record) = 0;

    // While it is corked, a short record may wait to leave together with the next long one.
    virtual void cork(bool /*corked*/) {}

    // Call until it is true. Then the peer gets every record that has been committed, even if
    // this process ends.
    [[nodiscard]] virtual bool drain() = 0;
    // Drops what has not left, and reports nothing more of this peer. Not from inside poll().
    // The link must not be used again.
    virtual void close() = 0;

    // Such as "tcp/eth0". Empty while it is still connecting.
    [[nodiscard]] virtual std::string name() const = 0;
    [[nodiscard]] const RecordSizes& record_sizes() const { return sizes_; }
    // Whether the last commit has left work that must go on while the program is away.
    [[nodiscard]] bool has_backlog() const { return has_backlog_; }
    // Whether a record may have an attachment.
    [[nodiscard]] virtual bool shares_blocks() const { return false; }
    // Null unless records should go in clear.
    virtual LocalLink* unsealed() { return nullptr; }

  protected:
    explicit Link(RecordSizes sizes) : sizes_(sizes) {}
    ~Link() = default;

    void set_backlog(bool any) { has_backlog_ = any; }

  private:
    RecordSizes sizes_;
    bool has_backlog_ = false;
};

// A link that never leaves the host.
class LocalLink : public Link {
  public:
    using Link::commit;
    virtual void commit(ClearRecord record) = 0;

  protected:
    using Link::Link;
    ~LocalLink() = default;
};

// Called only from within poll(), which passes on any exception. It must not call a link.
class LinkListener {
  public:
    virtual void record_arrived(const IncomingRecord& record) = 0;
    // If so, the poll hands over nothing, and does what else it can.
    [[nodiscard]] virtual bool is_full() const { return false; }
    // If so, a link that can do so for nothing leaves further records to the next poll.
    [[nodiscard]] virtual bool has_enough() const { return false; }
    // The peer's process has ended, or the way to it is dead. Every record that arrived from it
    // has been handed over. Reported once. From then on the link drops records, or has no room.
    virtual void link_failed(ProcessId peer, const std::string& cause) = 0;
    // The same, if it is the way that is dead. Then no launcher will end the job.
    virtual void link_died(ProcessId peer, const std::string& cause) { link_failed(peer, cause); }
    // Records to that peer now take the link of that name. `why` is empty if it is a better one.
    virtual void link_changed(ProcessId /*peer*/, const std::string& /*name*/,
                              const std::string& /*why*/) {}
    // What divides the peer's stream into records is wrong. Nothing more comes from that peer.
    virtual void stream_damaged(ProcessId peer, const char* reason) = 0;

  protected:
    ~LinkListener() = default;
};

struct RdmaCounters {
    std::uint64_t rejected = 0; // forged or damaged
    std::uint64_t duplicates = 0;
    std::uint64_t resent = 0;
    Level connections;
};

class Transport : NonCopyable {
  public:
    virtual ~Transport() = default;

    // What this process's card tells peers.
    [[nodiscard]] virtual std::vector<Byte> address() const = 0;
    // What it could use, such as "tcp/eth0".
    [[nodiscard]] virtual std::vector<std::string> devices() const = 0;

    // Once the card is made, and before any call below. The identity outlives the transport.
    virtual void start(Identity& /*identity*/) {}
    // A transport that needs a listening socket opens it only now. It admits processes of our
    // own job, and after a call with `other_jobs` also those that hold our key file.
    virtual void listen(bool /*other_jobs*/) {}

    // `address` is the peer's, from a transport of this kind. Throws Malformed if it is none.
    [[nodiscard]] virtual bool reaches(ConstBytes address) const = 0;
    // Once for each peer that it reaches. The transport owns the link.
    virtual Link& connect(const Card& peer, ConstBytes address) = 0;

    // Hands over arrived records where they lie. True if anything happened.
    virtual bool poll(LinkListener& listener) = 0;
    // Before a sleep: adds what shows that a poll has work. False if there may be work that wakes
    // nobody, so that the sleep must be short.
    virtual bool watch(net::PollSet& /*events*/) { return false; }

    // Null if it shares no blocks, or has no room. The transport outlives the block.
    virtual std::unique_ptr<SharedBlock> make_shared_block(std::size_t /*size*/) { return nullptr; }
    // The bytes of committed records that have not left this process.
    [[nodiscard]] virtual Level backlog() const { return {}; }
    [[nodiscard]] virtual RdmaCounters rdma_counters() const { return {}; }
};

} // namespace mpisecure
