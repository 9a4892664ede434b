// Wildcards and probes. MPI's ordering rule is that a receive gets the first message that fits it
// from whichever sender it matches, and that receives are matched in the order of posting.
#include "requests.h"
#include "sending.h"
#include "sizes.h"

#include <algorithm>

namespace model {
namespace {

struct Sent {
    Envelope envelope;
    Random source;
};

struct Wanted {
    int source, tag;

    bool operator()(const Sent& sent) const {
        return (source == MPI_ANY_SOURCE || source == sent.envelope.source) &&
               (tag == MPI_ANY_TAG || tag == sent.envelope.tag);
    }
};

class Inbox {
  public:
    Inbox(Random& own, const Communicator& comm, const Element& element, std::vector<Sent> coming)
        : own_(own), comm_(comm), element_(element), coming_(std::move(coming)) {}

    bool empty() const { return coming_.empty(); }

    // Each is sure to get a message. Those that might match several senders come last.
    void post_receives() {
        std::vector<Sent> unclaimed = coming_;
        for (int more = own_.between(1, 24); more > 0 && !unclaimed.empty(); more--) {
            const Wanted wanted = draw_wanted(unclaimed);
            const auto first = std::find_if(unclaimed.begin(), unclaimed.end(), wanted);
            const auto all = std::count_if(unclaimed.begin(), unclaimed.end(), wanted);
            if (all ==
                std::count_if(first, unclaimed.end(), Wanted{first->envelope.source, wanted.tag})) {
                post(wanted, first->envelope.length + own_.below(2));
                unclaimed.erase(first);
                continue;
            }
            int longest = 0;
            for (const Sent& sent : unclaimed)
                longest = std::max(longest, wanted(sent) ? sent.envelope.length : 0);
            for (int copies = own_.between(1, std::min(static_cast<int>(all), 4)); copies > 0;
                 copies--)
                post(wanted, longest);
            return;
        }
    }

    void finish_receives() {
        const std::vector<MPI_Status> statuses = complete(own_, requests_);
        for (int i = 0; i < length_of(posted_); i++) {
            Posted& posted = posted_[i];
            check(take(posted.wanted, statuses[i], posted.call), posted.buffer, statuses[i],
                  posted.call);
        }
        posted_.clear();
        requests_.clear();
    }

    void probe_and_receive() {
        const Wanted wanted = draw_wanted(coming_);
        MPI_Status status = blank_status(own_);
        MPI_Message message = MPI_MESSAGE_NULL;
        const int way = own_.below(4);
        if (way == 0)
            CALL(MPI_Probe, wanted.source, wanted.tag, comm_, &status);
        if (way == 1)
            CALL(MPI_Mprobe, wanted.source, wanted.tag, comm_, &message, &status);
        for (int found = 0; way == 2 && found == 0;)
            CALL(MPI_Iprobe, wanted.source, wanted.tag, comm_, &found, &status);
        for (int found = 0; way == 3 && found == 0;)
            CALL(MPI_Improbe, wanted.source, wanted.tag, comm_, &found, &message, &status);
        const Sent sent = take(wanted, status, latest_call());
        check_status(status, sent.envelope, element_, nullptr, latest_call());
        // A matched message is out of the way of later probes.
        if (message != MPI_MESSAGE_NULL && !empty() && own_.one_in(3))
            probe_and_receive();
        receive_probed(sent, message);
    }

    void check_nothing_left() const {
        int found = 0;
        CALL(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &found, MPI_STATUS_IGNORE);
        require_equal(found, 0, "the flag, with every message received,");
    }

  private:
    struct Posted {
        Wanted wanted;
        Buffer buffer;
        std::string call;
    };

    Wanted draw_wanted(const std::vector<Sent>& among) {
        const Envelope& some = among[own_.below(length_of(among))].envelope;
        return {own_.one_in(3) ? MPI_ANY_SOURCE : some.source,
                own_.one_in(3) ? MPI_ANY_TAG : some.tag};
    }

    void post(Wanted wanted, int length) {
        Buffer buffer(own_, element_, length);
        requests_.push_back(
            issue_receive(own_, Form::nonblocking, buffer, wanted.source, wanted.tag, comm_));
        posted_.push_back({wanted, std::move(buffer), latest_call()});
    }

    // The message that must have matched, given which sender did.
    Sent take(Wanted wanted, const MPI_Status& status, const std::string& call) {
        const auto found = std::find_if(coming_.begin(), coming_.end(), [&](const Sent& sent) {
            return wanted(sent) && sent.envelope.source == status.MPI_SOURCE;
        });
        if (found == coming_.end())
            fail("rank " + std::to_string(status.MPI_SOURCE) + " has sent nothing more for " +
                 call);
        const Sent sent = *found;
        coming_.erase(found);
        return sent;
    }

    void receive_probed(const Sent& sent, MPI_Message message) {
        Buffer buffer(own_, element_, sent.envelope.length);
        MPI_Status status = blank_status(own_);
        MPI_Request request = MPI_REQUEST_NULL;
        const bool large = own_.one_in(3);
        if (message == MPI_MESSAGE_NULL)
            issue_receive(own_, Form::blocking, buffer, sent.envelope.source, sent.envelope.tag,
                          comm_, &status);
        else if (own_.one_in(2))
            SIZED(CALL, large, MPI_Mrecv, buffer.base(), buffer.count(), buffer.type(), &message,
                  &status);
        else
            SIZED(CALL, large, MPI_Imrecv, buffer.base(), buffer.count(), buffer.type(), &message,
                  &request);
        const std::string call = latest_call();
        require_equal(message, MPI_MESSAGE_NULL, "the message's handle");
        check(sent, buffer, request == MPI_REQUEST_NULL ? status : complete(own_, request), call);
    }

    void check(const Sent& sent, Buffer& buffer, const MPI_Status& status,
               const std::string& call) const {
        check_status(status, sent.envelope, element_, &buffer.type(), call);
        buffer.expect(contents(sent.source, element_, sent.envelope.length));
        buffer.check("the receive buffer", call);
    }

    Random& own_;
    const Communicator& comm_;
    const Element& element_;
    std::vector<Sent> coming_; // in the order of sending
    std::vector<Posted> posted_;
    std::vector<MPI_Request> requests_;
};

void matching_step(Step& step, bool probes) {
    const Communicator comm = draw_communicator(step);
    const Element& element = draw_element(step.plan);
    const int messages = step.plan.between(1, step.plan.one_in(4) ? 150 : 20);
    const int tags = step.plan.pick({1, 3, 20});
    std::vector<Sent> coming, going; // for those going, the envelope names the receiver
    for (int i = 0; i < messages; i++) {
        const auto [from, to] = comm.draw_pair(step.plan);
        const int tag = step.plan.below(tags);
        const int length =
            step.plan.one_in(4) ? draw_length(step.plan, element, messages) : step.plan.below(9);
        const Random source = step.plan.split();
        if (to == comm.self())
            coming.push_back({{comm.rank_of(from), tag, length}, source});
        if (from == comm.self())
            going.push_back({{comm.rank_of(to), tag, length}, source});
    }

    Inbox inbox(step.own, comm, element, coming);
    if (step.plan.one_in(2)) {
        inbox.post_receives();
        CALL(MPI_Barrier, comm);
    }
    std::vector<Buffer> buffers;
    std::vector<MPI_Request> sends;
    for (const auto& [envelope, source] : going) {
        Buffer& buffer = buffers.emplace_back(step.own, element, envelope.length);
        buffer.store(contents(source, element, envelope.length));
        sends.push_back(issue_send(step.own,
                                   step.own.one_in(5) ? Mode::synchronous : Mode::standard,
                                   Form::nonblocking, buffer, envelope.source, envelope.tag, comm));
    }
    if (step.plan.one_in(2))
        CALL(MPI_Barrier, comm);
    for (inbox.finish_receives(); !inbox.empty(); inbox.finish_receives()) {
        if (probes && !step.own.one_in(4))
            inbox.probe_and_receive();
        else
            inbox.post_receives();
    }
    complete(step.own, sends);
    for (const Buffer& buffer : buffers)
        buffer.check("a send buffer", latest_call());
    inbox.check_nothing_left();
}

} // namespace

void add_matching_kinds(Kinds& kinds) {
    kinds.push_back({"wildcards", 8, [](Step& step) { matching_step(step, false); }});
    kinds.push_back({"probes", 8, [](Step& step) { matching_step(step, true); }});
}

} // namespace model
