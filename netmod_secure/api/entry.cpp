#include "api/entry.h"
#include "base/boot_id.h"
#include "bootstrap/service_names.h"
#include "runtime/protection.h"
#include "settings/policy.h"

#include <fcntl.h>
#include <mutex>
#include <utility>

using namespace mpisecure;

Runtime* mpisecure::runtime = nullptr;
std::atomic<const void*> mpisecure::first_thread;
constinit CurrentCall mpisecure::call_of_first_thread; // NOLINT(cert-err58-cpp): it is constant

CurrentCall& mpisecure::call_of_other_thread() {
    static constinit thread_local CurrentCall call;
    return call;
}

namespace {

Counters last_counters;
std::mutex protection_mutex;
const std::string* protection = nullptr; // null before the start

Peer& peer_of(mpisecure_peer* handle) {
    return *reinterpret_cast<Peer*>(handle);
}

mpisecure_peer* handle_of(Peer& peer) {
    return reinterpret_cast<mpisecure_peer*>(&peer);
}

// Copies the text into a buffer that the next call overwrites.
const char* kept(std::string_view reason) {
    static std::array<char, 1024> text;
    text = {};
    reason.copy(text.data(), text.size() - 1);
    return text.data();
}

const char* setting_text(const SettingDefinition& definition) {
    const char* text = mpisecure_upcall_setting(definition.name);
    return text != nullptr ? text : setting_from_environment(definition);
}

// A policy that cannot be read stops MPI_Init, and is reported there.
const char* initial_value(const SettingDefinition& definition) {
    if (const char* given = setting_from_environment(definition))
        return given;
    static const Policy* const policy = [] {
        try {
            return new Policy(Policy::installed());
        } catch (const Error&) {
            return new Policy();
        }
    }();
    const char* pinned = policy->pinned(definition);
    return pinned != nullptr ? pinned : definition.default_value;
}

void describe(const Message* message, Status* status) {
    if (message != nullptr)
        *status = {MPISECURE_DONE, message->envelope, message->size, message->size};
}

// For a call that the program's own input can fail, after which the job goes on.
template <class Call>
const char* failure_to(const char* deed, Call call) {
    return with_engine([&](Engine& /*engine*/) -> const char* {
        try {
            call();
            return nullptr;
        } catch (const Malformed& reason) {
            return kept(concat("cannot ", deed, ": ", reason.what()));
        }
    });
}

const char* deed_at_port(bool accepts) {
    return accepts ? "accept on that port" : "connect to that port";
}

void copy_port_name(const std::string& name, char* output) {
    output[name.copy(output, MpiPortName::kMaxLength)] = '\0';
}

static_assert(MPISECURE_ANY == kAny && MPISECURE_PORT_NAME_SIZE == MpiPortName::kMaxLength + 1);

} // namespace

bool mpisecure_setting_at(size_t index, mpisecure_setting* setting) try {
    if (index >= setting_definitions().size())
        return false;
    const SettingDefinition& definition = setting_definitions()[index];
    *setting = {definition.name, definition.description, initial_value(definition)};
    return true;
} catch (const std::exception& error) {
    mpisecure_upcall_fail(error.what());
}

bool mpisecure_counter_at(size_t index, mpisecure_counter* counter) {
    if (index >= counter_definitions().size())
        return false;
    const CounterDefinition& definition = counter_definitions()[index];
    *counter = {definition.name, definition.description, definition.is_level};
    return true;
}

uint64_t mpisecure_read_counter(size_t index) {
    if (runtime == nullptr)
        return counter_definitions()[index].read(last_counters);
    std::unique_lock<std::mutex> lock;
    if (!runtime->engine().in_forked_child())
        lock = runtime->lock().keep_thread_out();
    return counter_definitions()[index].read(runtime->engine().counters());
}

void mpisecure_describe_protection(char text[MPISECURE_PROTECTION_SIZE]) {
    auto give = [=](std::string_view description) {
        text[description.copy(text, MPISECURE_PROTECTION_SIZE - 1)] = '\0';
    };
    try {
        const std::lock_guard lock(protection_mutex);
        give(protection != nullptr
                 ? *protection
                 : describe_protection(read_settings(Policy::installed().over(setting_text)),
                                       nullptr));
    } catch (const std::exception&) {
        give("cipher=unknown"); // MPI_Init will fail, and say why
    }
}

const char* mpisecure_start(const mpisecure_placement* placement) {
    try {
        const ReservedStandardStreams not_for_libraries;
        if (first_thread == nullptr) {
            call_of_first_thread = current_call();
            first_thread = __builtin_thread_pointer();
        }
        if (placement->rank == 0)
            for (const std::string& name : unknown_settings())
                mpisecure_upcall_note(
                    concat("ignoring ", name, ", which is no setting (see mpisecure info)")
                        .c_str());
        runtime = new Runtime(read_settings(Policy::installed().over(setting_text)),
                              {placement->job_name, placement->rank, placement->size,
                               placement->ranks_on_host, placement->spawned,
                               placement->rank_on_host, placement->first_rank_on_host,
                               std::vector(placement->nodes, placement->nodes + placement->size)});
        const std::lock_guard lock(protection_mutex);
        delete std::exchange(protection, new std::string(describe_protection(
                                             runtime->settings(), &runtime->provider())));
        return nullptr;
    } catch (const std::bad_alloc&) {
        mpisecure_out_of_memory();
    } catch (const std::exception& error) {
        if (placement->size == 1) // a larger job ends, through mpisecure_note_failure
            end_audit_with_error(error.what());
        return kept(concat("MPI_Init failed: ", error.what()));
    }
}

void mpisecure_check_agreement(void) {
    with_engine([](Engine& /*engine*/) { runtime->check_agreement(); });
}

void mpisecure_start_alone(void) {
    with_engine([](Engine& /*engine*/) { runtime->listen_on_one_host(); });
}

bool mpisecure_has_started(uint32_t rank) {
    return with_engine([=](Engine& /*engine*/) { return runtime->has_started(rank); });
}

mpisecure_shutdown mpisecure_try_stop(bool stays) {
    return with_engine([=](Engine& engine) {
        if (!stays)
            runtime->close_ports();
        return engine.try_shutdown(stays);
    });
}

void mpisecure_suspend(void) {
    with_engine([](Engine& /*engine*/) { runtime->suspend(); });
}

void mpisecure_resume(void) {
    with_engine([](Engine& /*engine*/) { runtime->resume(); });
}

void mpisecure_stop(void) {
    with_engine([](Engine& /*engine*/) { runtime->stop(); });
    last_counters = runtime->engine().counters();
    delete std::exchange(runtime, nullptr);
    end_audit(Ending::finalized);
}

int mpisecure_open_file(const char* path, int flags, int permissions) {
    const ReservedStandardStreams not_for_this_file;
    return open(path, flags, permissions);
}

void mpisecure_note_failure(const char* message) {
    end_audit_with_error(message);
}

void mpisecure_note_abort(void) {
    end_audit(Ending::aborted);
}

bool mpisecure_in_forked_child(void) {
    return runtime != nullptr && runtime->engine().in_forked_child();
}

mpisecure_peer* mpisecure_peer_of_rank(uint32_t rank) {
    return with_engine([=](Engine& engine) { return handle_of(engine.peer(rank)); });
}

bool mpisecure_rank_in_our_world(mpisecure_peer* peer, uint32_t* rank) {
    *rank = peer_of(peer).id.rank;
    return !peer_of(peer).foreign;
}

size_t mpisecure_export_card(mpisecure_peer* peer, void* output) {
    return with_engine([=](Engine& /*engine*/) {
        const auto cross_job_card = runtime->export_card(peer_of(peer));
        if (output != nullptr)
            copy_bytes(cross_job_card, static_cast<Byte*>(output));
        return cross_job_card.size();
    });
}

mpisecure_peer* mpisecure_peer_of_cross_job_card(mpisecure_bytes cross_job_card) {
    return with_engine([=](Engine& /*engine*/) {
        return handle_of(runtime->meet(bytes_at(cross_job_card.address, cross_job_card.size)));
    });
}

uint64_t mpisecure_host_id(void) {
    return with_engine(
        [](Engine& /*engine*/) { return std::hash<std::string>()(short_boot_id()); });
}

const char* mpisecure_open_port(char port[MPISECURE_PORT_NAME_SIZE], bool for_spawn) {
    return failure_to("open a port", [=] {
        runtime->start_progress_thread();
        MpiPorts& ports = runtime->ports();
        copy_port_name((for_spawn ? ports.open_for_spawn() : ports.open()).text(), port);
    });
}

const char* mpisecure_close_port(const char* port) {
    return failure_to("close that port", [=] {
        runtime->ports().close(MpiPortName::parse(port));
        runtime->port_handshakes().refuse_closed();
    });
}

const char* mpisecure_check_port(const char* port) {
    return failure_to(deed_at_port(false),
                      [=] { runtime->ports().owner_of(MpiPortName::parse(port)); });
}

const char* mpisecure_start_handshake(const mpisecure_port_call* call,
                                      mpisecure_handshake** handshake) {
    return failure_to(deed_at_port(call->accepts), [=] {
        const Deadline deadline =
            call->timeout != 0 ? deadline_in(std::chrono::seconds(call->timeout)) : Deadline::max();
        *handshake = reinterpret_cast<mpisecure_handshake*>(&runtime->port_handshakes().start(
            {MpiPortName::parse(call->port), call->accepts, call->context, deadline}));
    });
}

const char* mpisecure_step_handshake(mpisecure_handshake* handshake, mpisecure_meeting* meeting) {
    auto& call = *reinterpret_cast<MpiPortHandshakes::Call*>(handshake);
    return failure_to(deed_at_port(call.accepts), [&] {
        if (const auto met = runtime->port_handshakes().step(call))
            *meeting = {handle_of(*met->peer), met->context};
    });
}

const char* mpisecure_publish_service(const char* service, const char* port) {
    return failure_to("publish that service",
                      [=] { publish_service(runtime->identity(), service, port); });
}

const char* mpisecure_look_up_service(const char* service, char port[MPISECURE_PORT_NAME_SIZE]) {
    return failure_to("look up that service",
                      [=] { copy_port_name(look_up_service(runtime->identity(), service), port); });
}

const char* mpisecure_unpublish_service(const char* service) {
    return failure_to("unpublish that service",
                      [=] { unpublish_service(runtime->identity(), service); });
}

// A small message's whole way is inlined here. What it seldom needs is marked noinline.
[[gnu::flatten]] Sent mpisecure_try_send(mpisecure_peer* to, const Envelope* envelope,
                                         const Data* data, Gather gather) {
    return with_engine([=](Engine& engine) {
        return engine.try_send(peer_of(to), *envelope, *data,
                               runtime->progress_thread().is_running() ? gather : MPISECURE_ALONE);
    });
}

mpisecure_send_op* mpisecure_send(mpisecure_peer* to, const Envelope* envelope, const Data* data,
                                  bool synchronous, Completion completion) {
    return with_engine([=](Engine& engine) {
        // Then even the system call for its first record is hidden.
        const auto start = runtime->progress_thread().will_take_over() ? &Engine::start_send_later
                                                                       : &Engine::start_send;
        SendOp* op = (engine.*start)(peer_of(to), *envelope, *data, synchronous, completion);
        look_for_transfers();
        return reinterpret_cast<mpisecure_send_op*>(op);
    });
}

void mpisecure_cancel_send(mpisecure_send_op* send) {
    with_engine([=](Engine& engine) { engine.cancel(*reinterpret_cast<SendOp*>(send)); });
}

[[gnu::flatten]] mpisecure_receive_op* mpisecure_receive(const Envelope* pattern, const Data* data,
                                                         Completion completion) {
    return with_engine([=](Engine& engine) {
        ReceiveOp* op = engine.start_receive(key_of(*pattern), *data, completion);
        if (data->size > Receiver::kLongestSmall)
            look_for_transfers();
        return reinterpret_cast<mpisecure_receive_op*>(op);
    });
}

[[gnu::flatten]] void mpisecure_receive_blocking(const Envelope* pattern, const Data* data,
                                                 const Completion* completion) {
    with_engine([=](Engine& engine) {
        engine.end_bursts();
        engine.start_receive(key_of(*pattern), *data, *completion);
    });
}

void mpisecure_cancel_receive(mpisecure_receive_op* receive) {
    with_engine([=](Engine& engine) { engine.cancel(*reinterpret_cast<ReceiveOp*>(receive)); });
}

bool mpisecure_probe(const Envelope* pattern, Status* status) {
    return with_engine([=](Engine& engine) {
        const Message* message = engine.probe(key_of(*pattern));
        describe(message, status);
        return message != nullptr;
    });
}

mpisecure_message* mpisecure_matched_probe(const Envelope* pattern, Status* status) {
    return with_engine([=](Engine& engine) {
        Message* message = engine.matched_probe(key_of(*pattern));
        describe(message, status);
        return reinterpret_cast<mpisecure_message*>(message);
    });
}

void mpisecure_receive_matched(mpisecure_message* message, const Data* data,
                               Completion completion) {
    with_engine([=](Engine& engine) {
        engine.receive(*reinterpret_cast<Message*>(message), *data, completion);
        look_for_transfers();
    });
}

// A poll's whole way is inlined here. What it seldom needs is marked noinline.
[[gnu::flatten]] void mpisecure_progress(void) {
    with_engine([](Engine& /*engine*/) {
        WaitPolicy::Wait& wait = current_call().wait;
        runtime->note_poll_by(&wait);
        const bool is_first = wait.polls == 0;
        runtime->progress(wait);
        if (is_first)
            look_for_transfers();
    });
}

bool mpisecure_is_busy(void) {
    return runtime->lock().is_held_by_program() && runtime->engine().is_busy();
}

void mpisecure_begin_call(const char* name) {
    CurrentCall& call = current_call();
    call.name = name;
    call.wait = {};
}

void mpisecure_end_call(void) {
    if (current_call().may_leave_transfers) [[unlikely]]
        mpisecure_upcall_leave_mpi();
}

void mpisecure_leave_mpi(void) {
    // The thread can start on them only once the engine is free.
    if (runtime != nullptr &&
        with_engine([](Engine& /*engine*/) { return runtime->leaves_work(); }))
        runtime->progress_thread().note_return();
    current_call().may_leave_transfers = false;
}

void mpisecure_hold(void) {
    if (runtime != nullptr)
        enter_engine();
}

void mpisecure_let_go(void) {
    if (runtime != nullptr)
        leave_engine();
}

void mpisecure_out_of_memory(void) {
    // MPICH's bindings have names like internal_Isend.
    const char* binding = current_call().name;
    const char* name = binding != nullptr ? std::strchr(binding, '_') : nullptr;
    std::array<char, 256> message{};
    (void)std::snprintf(
        message.data(), message.size(),
        "out of memory in MPI%s. Check `ulimit -v`, and what the job may take on this host",
        name != nullptr ? name : "");
    mpisecure_upcall_fail(message.data());
}
