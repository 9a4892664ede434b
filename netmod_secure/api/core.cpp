#include "api/runtime.h"
#include "api/setting_texts.h"

#include <utility>

using namespace mpisecure;

namespace {

// So many operations queued for one peer fill many records; more would only take memory.
constexpr std::size_t kMostQueued = 1024;

// Not destroyed at exit: without MPI_Finalize, its peers may still be using UCX.
Runtime* runtime = nullptr;

// No exception crosses into C.
template <class Call>
auto or_fail(Call call) noexcept {
    try {
        return call(runtime->engine());
    } catch (const std::exception& error) {
        mpisecure_host_fail(error.what());
    }
}

Peer& peer_of(mpisecure_peer* handle) {
    return *reinterpret_cast<Peer*>(handle);
}

void describe(const Arrival* arrival, Status* status) {
    if (arrival != nullptr)
        *status = {MPISECURE_DONE, arrival->envelope, arrival->size, arrival->size};
}

static_assert(MPISECURE_ANY == kAny);

} // namespace

const char* mpisecure_start(const mpisecure_placement* placement) {
    static std::array<char, 1024> reason;
    try {
        if (placement->rank == 0)
            for (const std::string& name : unknown_settings())
                mpisecure_host_note(
                    concat("ignoring ", name, ", which is no setting (see mpisecure info)")
                        .c_str());
        runtime = new Runtime(read_settings(setting_text),
                              {placement->job_name, placement->rank, placement->size});
        return nullptr;
    } catch (const std::exception& error) {
        reason = {};
        std::string_view(error.what()).copy(reason.data(), reason.size() - 1);
        return reason.data();
    }
}

void mpisecure_stop(void) {
    or_fail([](Engine& /*engine*/) { runtime->stop(); });
    delete std::exchange(runtime, nullptr);
}

bool mpisecure_in_forked_child(void) {
    return runtime != nullptr && runtime->engine().in_forked_child();
}

mpisecure_peer* mpisecure_peer_of_rank(uint32_t rank) {
    return or_fail(
        [=](Engine& engine) { return reinterpret_cast<mpisecure_peer*>(&engine.peer(rank)); });
}

mpisecure_send_op* mpisecure_send(mpisecure_peer* to, const Envelope* envelope, const Data* data,
                                  bool synchronous) {
    return or_fail([=](Engine& engine) {
        // A program that only ever starts sends would otherwise queue them all.
        if (peer_of(to).queued != 0)
            engine.progress();
        return reinterpret_cast<mpisecure_send_op*>(
            engine.send(peer_of(to), *envelope, *data, synchronous));
    });
}

void mpisecure_await_send(mpisecure_send_op* send, void* cookie) {
    reinterpret_cast<SendOp*>(send)->cookie = cookie;
}

void mpisecure_cancel_send(mpisecure_send_op* send) {
    or_fail([=](Engine& engine) { engine.cancel(*reinterpret_cast<SendOp*>(send)); });
}

void mpisecure_send_active(mpisecure_peer* to, uint16_t handler, mpisecure_bytes header,
                           const Data* data, void* cookie) {
    or_fail([=](Engine& engine) {
        engine.send_active(peer_of(to), handler, bytes_at(header.address, header.size), *data,
                           cookie);
    });
}

bool mpisecure_backlogged(mpisecure_peer* peer) {
    return peer_of(peer).queued >= kMostQueued && !runtime->engine().in_handler();
}

mpisecure_receive_op* mpisecure_receive(const Envelope* pattern, const Data* data, void* cookie) {
    return or_fail([=](Engine& engine) {
        return reinterpret_cast<mpisecure_receive_op*>(
            engine.receive(key_of(*pattern), *data, cookie));
    });
}

void mpisecure_cancel_receive(mpisecure_receive_op* receive) {
    or_fail([=](Engine& engine) { engine.cancel(*reinterpret_cast<ReceiveOp*>(receive)); });
}

bool mpisecure_probe(const Envelope* pattern, Status* status) {
    return or_fail([=](Engine& engine) {
        const Arrival* arrival = engine.probe(key_of(*pattern));
        describe(arrival, status);
        return arrival != nullptr;
    });
}

mpisecure_arrival* mpisecure_claim(const Envelope* pattern, Status* status) {
    return or_fail([=](Engine& engine) {
        Arrival* arrival = engine.claim(key_of(*pattern));
        describe(arrival, status);
        return reinterpret_cast<mpisecure_arrival*>(arrival);
    });
}

void mpisecure_receive_claimed(mpisecure_arrival* arrival, const Data* data, void* cookie) {
    or_fail([=](Engine& engine) {
        engine.receive(*reinterpret_cast<Arrival*>(arrival), *data, cookie);
    });
}

void mpisecure_progress(void) {
    or_fail([](Engine& /*engine*/) { runtime->progress(); });
}
