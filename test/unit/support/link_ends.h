// A process as its transport sees it, for the tests of links.
#pragma once

#include "base/io.h"
#include "channel/sealer.h"
#include "link/link.h"
#include "support.h"

#include <map>
#include <thread>

namespace mpisecure {

// Its records are numbered, and each holds noise that follows from its number.
class LinkEnd final : public LinkListener {
  public:
    struct Arrived {
        Buffer bytes;
        Buffer attachment;
        Protection protection = Protection::sealed;
        std::unique_ptr<Loan> loan;
        ConstBytes lent;
    };

    LinkEnd(std::unique_ptr<Transport> made, std::uint32_t rank,
            Credentials credentials = credentials_of(1), const char* job = "job")
        : identity(std::move(credentials), {job, rank, 256}, kChaCha, made->address()),
          transport(std::move(made)), sealer(sealer_for_another_peer()) {
        transport->start(identity);
        transport->listen(false);
    }
    virtual ~LinkEnd() = default;

    [[nodiscard]] ProcessId id() const { return identity.card().id(); }
    Link& connect(const LinkEnd& to) {
        return transport->connect(to.identity.card(), to.identity.card().address());
    }
    bool poll() { return transport->poll(*this); }

    Sealer sealer_for_another_peer() {
        return {*provider_, secret_of(1), id(), {SIZE_MAX, SIZE_MAX}};
    }
    SealedRecord seal_next(Bytes room) {
        const Buffer text = noise(room.size() - record_size(0, 0), sealer.next_sequence());
        return sealer.seal(RecordKind::bulk, {}, text).write_to(room);
    }
    // False if the link has no room.
    bool try_send(Link& link, std::size_t text_size) {
        const Bytes room = link.reserve(record_size(0, text_size));
        if (!room.empty())
            link.commit(seal_next(room));
        return !room.empty();
    }

    // Whether exactly what `from` has sent has arrived, each record once and unchanged.
    testing::AssertionResult has_all_of(const LinkEnd& from) {
        if (arrived[from.id()].size() != from.sealer.next_sequence())
            return testing::AssertionFailure()
                   << arrived[from.id()].size() << " records of " << from.sealer.next_sequence();
        Opener opener(*provider_, secret_of(1));
        for (const auto& [sequence, each] : arrived[from.id()]) {
            Record record;
            parse_record(each.bytes, record, each.protection);
            Buffer text(record.ciphertext.size());
            if (copy_of(opener.open(record, text)) != noise(text.size(), sequence))
                return testing::AssertionFailure() << "record " << sequence << " has changed";
        }
        return testing::AssertionSuccess();
    }

  private:
    void record_arrived(const IncomingRecord& incoming) override {
        if (refusing)
            fail("refused");
        Record record;
        parse_record(incoming.bytes, record, incoming.protection, incoming.attachment);
        auto& from_sender = arrived[record.header.sender];
        EXPECT_EQ(record.header.sequence, from_sender.size());
        EXPECT_EQ(incoming.sender.value_or(record.header.sender), record.header.sender);
        EXPECT_FALSE(lost.contains(record.header.sender));
        Arrived& kept = from_sender[record.header.sequence];
        kept = {copy_of(incoming.bytes), copy_of(incoming.attachment), incoming.protection, nullptr,
                incoming.attachment.empty() ? incoming.bytes : incoming.attachment};
        if (borrowing && incoming.lender != nullptr)
            kept.loan = incoming.lender->lend();
    }
    void link_failed(ProcessId peer, const std::string& cause) override {
        EXPECT_TRUE(lost.emplace(peer, cause).second);
    }
    void link_changed(ProcessId /*peer*/, const std::string& name,
                      const std::string& why) override {
        changes.push_back(why.empty() ? name : concat(name, ", because ", why));
    }
    void stream_damaged(ProcessId /*peer*/, const char* reason) override { fail(reason); }

    std::unique_ptr<Provider> provider_ = make_sodium_provider();

  public:
    Identity identity;
    std::unique_ptr<Transport> transport;
    Sealer sealer;
    std::map<ProcessId, std::map<std::uint64_t, Arrived>> arrived;
    std::map<ProcessId, std::string> lost;
    std::vector<std::string> changes;
    bool refusing = false;
    bool borrowing = false;
};

// Polls those ends until the condition holds. The limit is for a hang.
template <class Condition>
testing::AssertionResult poll_until(std::initializer_list<LinkEnd*> ends, Condition condition) {
    for (const Deadline limit = deadline_in(std::chrono::seconds(120)); !condition();) {
        if (std::chrono::steady_clock::now() > limit)
            return testing::AssertionFailure() << "it never happened";
        bool happened = false;
        for (LinkEnd* end : ends)
            happened = end->poll() || happened;
        if (!happened)
            std::this_thread::yield();
    }
    return testing::AssertionSuccess();
}

} // namespace mpisecure
