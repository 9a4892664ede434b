// Steps for MPI_THREAD_MULTIPLE.
#include "requests.h"
#include "sending.h"
#include "sizes.h"

#include <atomic>
#include <thread>

namespace model {
namespace {

void in_threads(int count, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; i++) {
        threads[i] = std::jthread([&work, i] {
            note_thread(i + 1);
            work(i);
        });
    }
}

// Each thread runs a step of any kind, in a world of its own.
void independent_step(Step& step, const Kinds& kinds) {
    const int count = step.plan.between(2, most_threads);
    std::vector<Communicator> worlds;
    while (length_of(worlds) < count)
        worlds.push_back(duplicate_of(step.world));
    in_threads(count, [&](int thread) {
        Step inner = {step.plan.at(thread), step.own.at(thread), worlds[thread], step.hosts, true};
        const Kind& kind = inner.plan.weighted(kinds);
        if (kind.chosen)
            kind.run(inner);
    });
}

// Threads send to the next rank, and compete for the messages of the one before. A tag is a
// message's number.
void competing_step(Step& step) {
    const Communicator comm = draw_intracommunicator(step);
    const Element& element = draw_element(step.plan);
    const int count = step.plan.between(2, most_threads), each = step.plan.between(1, 8);
    const int next = (comm.rank() + 1) % comm.size();
    const int previous = (comm.rank() + comm.size() - 1) % comm.size();
    const auto length = [&](int tag) {
        Random random = step.plan.at(-1).at(tag);
        return draw_length(random, element, count * each);
    };
    const auto data = [&](int rank, int tag) {
        return contents(step.plan.at(rank).at(tag), element, length(tag));
    };
    std::vector<std::atomic<int>> received(static_cast<size_t>(count) * each);

    in_threads(count, [&](int thread) {
        Random own = step.own.at(thread);
        for (int tag = thread * each; tag < (thread + 1) * each; tag++) {
            Buffer out(own, element, length(tag));
            out.store(data(comm.rank(), tag));
            MPI_Request send =
                issue_send(own, Mode::standard, Form::nonblocking, out, next, tag, comm);
            MPI_Message message = MPI_MESSAGE_NULL;
            MPI_Status status = blank_status(own);
            CALL(MPI_Mprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &message, &status);
            const int found = status.MPI_TAG;
            require_equal(++received.at(found), 1, "the number of times that a message matched");
            Buffer in(own, element, length(found));
            in.expect(data(previous, found));
            CALL(MPI_Mrecv, in.base(), in.count(), in.type(), &message, &status);
            in.check("the receive buffer", latest_call());
            check_status(status, {previous, found, length(found)}, element, &in.type(),
                         latest_call());
            complete(own, send);
        }
    });
}

} // namespace

void add_thread_kinds(Kinds& kinds) {
    kinds.push_back(
        {"threads", 20, [inner = kinds](Step& step) { independent_step(step, inner); }});
    kinds.push_back({"threads_competing", 4, competing_step});
}

} // namespace model
