// Either the cancel succeeds or the communication does, and every way of asking says the same.
#include "requests.h"
#include "sending.h"
#include "sizes.h"

namespace model {
namespace {

// Where the other side's call comes, relative to MPI_Cancel.
enum class Match { never, before, racing };

class Cancellation {
  public:
    Cancellation(Step& step, bool to_self)
        : step_(step), comm_(to_self ? draw_intracommunicator(step) : draw_communicator(step)),
          element_(draw_element(step.plan)), length_(draw_length(step.plan, element_, 4)),
          form_(step.plan.pick({Form::nonblocking, Form::nonblocking, Form::persistent})),
          match_(step.plan.pick({Match::never, Match::never, Match::before, Match::racing})),
          first_(contents(step.plan.split(), element_, length_)),
          second_(contents(step.plan.split(), element_, length_)),
          out_(step.own, element_, length_), in_(step.own, element_, length_) {
        std::tie(from_, to_) =
            to_self ? std::pair(comm_.self(), comm_.self()) : comm_.draw_pair(step.plan);
        out_.store(first_);
    }

    // A second message follows the first, and shows whether that was delivered.
    void cancel_send() {
        const Mode mode = step_.plan.pick({Mode::standard, Mode::synchronous, Mode::synchronous,
                                           step_.in_thread ? Mode::standard : Mode::buffered});
        const bool probed = step_.plan.one_in(2) && match_ == Match::never;
        if (!sends() && !receives())
            return;
        const AttachedBuffer attached(
            step_.own, std::vector<const Buffer*>(sends() && mode == Mode::buffered ? 2 : 0, &out_),
            comm_);
        if (sends())
            start_send(mode);
        if (receives() && match_ != Match::never)
            start_receive(Form::nonblocking);
        if (receives() && probed)
            CALL(MPI_Probe, comm_.rank_of(from_), 0, comm_, MPI_STATUS_IGNORE);
        if (receives() && match_ == Match::before)
            await_status(step_.own, receive_);
        if (probed || match_ == Match::before)
            receives() ? signal_to(comm_, from_) : await_signal(comm_, to_);

        int cancelled = sends() ? cancel(send_) : 0;
        if (sends() &&
            (match_ == Match::before || (match_ == Match::never && mode == Mode::synchronous)))
            require_equal(cancelled, match_ == Match::never, "the cancelled flag", send_call_);
        tell(cancelled, from_, to_);
        if (receives() && cancelled == 0)
            finish_receive(first_);
        if (from_ != to_)
            receives() ? signal_to(comm_, from_) : await_signal(comm_, to_);
        if (sends()) {
            out_.store(second_);
            start_send(mode);
        }
        if (receives())
            finish_receive(second_);
        finish();
    }

    // A cancelled receive leaves its buffer alone, and its message to the next receive.
    void cancel_receive() {
        if (receives())
            start_receive(form_);
        if (sends() && match_ != Match::never)
            start_send(Mode::standard);
        if (receives() && match_ == Match::before)
            await_status(step_.own, receive_);
        const bool cancelled = receives() && cancel(receive_) != 0;
        if (receives() && match_ != Match::racing)
            require_equal(cancelled, match_ == Match::never, "the cancelled flag", receive_call_);
        if (receives() && !cancelled)
            in_.expect(first_);
        in_.check("the receive buffer", receive_call_);
        if (receives())
            signal_to(comm_, from_);
        else if (sends())
            await_signal(comm_, to_);
        if (sends() && match_ == Match::never)
            start_send(Mode::standard);
        if (cancelled)
            finish_receive(first_);
        finish();
    }

  private:
    bool sends() const { return comm_.self() == from_; }
    bool receives() const { return comm_.self() == to_; }

    void start_send(Mode mode) {
        if (send_ == MPI_REQUEST_NULL) {
            send_ = issue_send(step_.own, mode, form_, out_, comm_.rank_of(to_), 0, comm_);
            send_call_ = latest_call();
        }
        if (form_ == Form::persistent)
            CALL(MPI_Start, &send_);
    }

    void start_receive(Form form) {
        if (receive_ == MPI_REQUEST_NULL) {
            const int source = step_.own.one_in(3) ? MPI_ANY_SOURCE : comm_.rank_of(from_);
            receive_ = issue_receive(step_.own, form, in_, source, 0, comm_);
            receive_call_ = latest_call();
            persistent_receive_ = form == Form::persistent;
        }
        if (persistent_receive_)
            CALL(MPI_Start, &receive_);
    }

    void finish_receive(const Bytes& data) {
        if (receive_ == MPI_REQUEST_NULL || persistent_receive_)
            start_receive(Form::nonblocking);
        check_status(complete(step_.own, receive_), {comm_.rank_of(from_), 0, length_}, element_,
                     &in_.type(), receive_call_);
        in_.expect(data);
        in_.check("the receive buffer", receive_call_);
    }

    int cancel(MPI_Request& request) {
        CALL(MPI_Cancel, &request);
        std::vector<bool> answers;
        for (int asks = step_.own.below(3); asks > 0; asks--)
            answers.push_back(was_cancelled(await_status(step_.own, request)));
        const bool cancelled = was_cancelled(complete(step_.own, request));
        for (const bool answer : answers)
            require_equal(cancelled, answer,
                          "the cancelled flag, against MPI_Request_get_status's,");
        return cancelled ? 1 : 0;
    }

    void tell(int& value, int from, int to) const {
        if (from != to && comm_.self() == from)
            CALL(MPI_Send, &value, 1, MPI_INT, comm_.rank_of(to), 1, comm_);
        else if (from != to)
            CALL(MPI_Recv, &value, 1, MPI_INT, comm_.rank_of(from), 1, comm_, MPI_STATUS_IGNORE);
    }

    void finish() {
        if (sends()) {
            require_equal(was_cancelled(complete(step_.own, send_)), false, "the cancelled flag",
                          send_call_);
            out_.check("the send buffer", send_call_);
        }
        for (MPI_Request* request : {&send_, &receive_})
            if (*request != MPI_REQUEST_NULL)
                CALL(MPI_Request_free, request);
        int found = 0;
        CALL(MPI_Iprobe, MPI_ANY_SOURCE, 0, comm_, &found, MPI_STATUS_IGNORE);
        require_equal(found, 0, "the flag, with every message received or cancelled,");
    }

    Step& step_;
    Communicator comm_;
    const Element& element_;
    int length_;
    Form form_;
    Match match_;
    Bytes first_, second_;
    Buffer out_, in_;
    int from_ = 0, to_ = 0;
    MPI_Request send_ = MPI_REQUEST_NULL, receive_ = MPI_REQUEST_NULL;
    bool persistent_receive_ = false;
    std::string send_call_, receive_call_;
};

} // namespace

void add_cancel_kinds(Kinds& kinds) {
    kinds.push_back(
        {"cancel_send", 4, [](Step& step) { Cancellation(step, false).cancel_send(); }});
    kinds.push_back(
        {"cancel_own_send", 3, [](Step& step) { Cancellation(step, true).cancel_send(); }});
    kinds.push_back(
        {"cancel_receive", 4, [](Step& step) { Cancellation(step, false).cancel_receive(); }});
}

} // namespace model
