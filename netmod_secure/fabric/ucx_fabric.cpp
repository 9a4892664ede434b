#include "fabric/fabric.h"
#include "fabric/fabric_address.h"
#include "fabric/process_name.h"
#include "fabric/tcp_watch.h"
#include "fabric/ucx_transports.h"

#include <exception>
#include <unordered_map>
#include <utility>

namespace mpisecure {
namespace {

constexpr unsigned kRecordHandler = 0;
constexpr std::size_t kLoopbackRecord = 32 * kKiB;
// From this size, the cipher writes straight into shared memory, which saves a copy.
constexpr std::size_t kLeastUncopiedRecord = kKiB;
// A death is certain, so it need not wait for the timeout.
constexpr unsigned kPollsPerProcessCheck = 1 << 15;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

void check(ucs_status_t status, const char* action) {
    if (status != UCS_OK)
        fail("UCX could not ", action, ": ", ucs_status_string(status),
             " (check UCX_TLS and UCX_NET_DEVICES)");
}

Owned<ucp_context_h> make_context(std::size_t job_size) {
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    params.features = UCP_FEATURE_AM; // no remote access to memory
    params.estimated_num_eps = job_size;
    ucp_context_h context = nullptr;
    check(ucp_init(&params, nullptr, &context), "start");
    return {context, ucp_cleanup};
}

Owned<ucp_worker_h> make_worker(ucp_context_h context) {
    const TransportTuning tuning(transports_of(context));
    ucp_worker_params_t params{};
    params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT;
    params.am_alignment = 64; // a cache line, and the cipher's widest load
    params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    ucp_worker_h worker = nullptr;
    check(ucp_worker_create(context, &params, &worker), "open its transports");
    return {worker, ucp_worker_destroy};
}

std::vector<Byte> address_of(ucp_context_h context, ucp_worker_h worker, TcpWatch& tcp) {
    tcp.find_listeners();
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check(ucp_worker_get_address(worker, &address, &size), "give its address");
    auto encoded = FabricAddress{memory_domain_of(context), process_name(), tcp.listeners(),
                                 bytes_at(address, size)}
                       .encode();
    ucp_worker_release_address(worker, address);
    return encoded;
}

void write_to_buffer(Fabric::Ticket& ticket) {
    if (SealedRecord* record = std::exchange(ticket.unwritten, nullptr)) {
        record->write_to(ticket.buffer);
        ticket.buffered = true;
    }
}

void write_piece(Fabric::Ticket& ticket, std::size_t offset, Bytes piece) {
    if (ticket.unwritten != nullptr && piece.size() == ticket.buffer.size()) {
        std::exchange(ticket.unwritten, nullptr)->write_to(piece);
        return;
    }
    write_to_buffer(ticket);
    if (!ticket.buffered)
        fail("UCX asked again for a record that it had taken");
    copy_bytes(ticket.buffer.subspan(offset, piece.size()), piece.data());
}

// A UCX datatype whose one element is a ticket, and which packs to its record.
class TicketType : Pinned {
  public:
    explicit TicketType(decltype(ucp_generic_dt_ops_t::pack) pack) {
        ucp_generic_dt_ops_t operations{};
        operations.start_pack = [](void* /*context*/, const void* ticket, std::size_t /*count*/) {
            return const_cast<void*>(ticket);
        };
        operations.packed_size = [](void* ticket) {
            return static_cast<Fabric::Ticket*>(ticket)->buffer.size();
        };
        operations.pack = pack;
        operations.finish = [](void* /*ticket*/) {};
        check(ucp_dt_create_generic(&operations, nullptr, &type_), "make a datatype");
    }
    ~TicketType() { ucp_dt_destroy(type_); }

    [[nodiscard]] ucp_datatype_t get() const { return type_; }

  private:
    ucp_datatype_t type_{};
};

} // namespace

struct Fabric::State {
    State(Listener& records, std::size_t job_size, std::chrono::seconds link_timeout)
        : listener(&records), timeout(link_timeout), context(make_context(job_size)),
          worker(make_worker(context.get())),
          address(address_of(context.get(), worker.get(), tcp)) {}

    // An exception must not cross UCX's frames. After one, nothing more is delivered.
    template <class Call>
    void notify(Call call) noexcept {
        if (listener == nullptr || failure)
            return;
        try {
            call(*listener);
        } catch (...) {
            failure = std::current_exception();
        }
    }

    void pass_on_failure() const {
        if (failure) [[unlikely]]
            std::rethrow_exception(failure);
    }

    static std::size_t on_pack(void* state, std::size_t offset, void* output, std::size_t room) {
        auto& ticket = *static_cast<Ticket*>(state);
        const Bytes piece(static_cast<Byte*>(output),
                          std::min(room, ticket.buffer.size() - offset));
        ticket.fabric->notify([&](Listener& /*unused*/) { write_piece(ticket, offset, piece); });
        return piece.size();
    }

    static ucs_status_t on_arrival(void* state, const void* /*header*/, std::size_t /*size*/,
                                   void* data, std::size_t size, const ucp_am_recv_param_t* param) {
        // We never send by UCX's rendezvous. Its descriptor is no record, and is refused as none.
        const bool descriptor = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
        static_cast<State*>(state)->notify([&](Listener& to) {
            to.record_arrived(descriptor ? ConstBytes() : bytes_at(data, size));
        });
        return UCS_OK;
    }

    static void on_departure(void* request, ucs_status_t status, void* user_data) {
        ucp_request_free(request);
        auto& ticket = *static_cast<Ticket*>(user_data);
        ticket.fabric->notify([&](Listener& to) {
            to.record_left(ticket, status == UCS_OK ? nullptr : ucs_status_string(status));
        });
    }

    static void on_link_error(void* state, ucp_ep_h endpoint, ucs_status_t status) {
        auto& self = *static_cast<State*>(state);
        if (const auto link = self.remotes.find(endpoint); link != self.remotes.end())
            self.notify([&](Listener& to) {
                to.link_failed(link->second.owner, ucs_status_string(status));
            });
    }

    void check_processes() {
        for (const auto& entry : remotes)
            if (has_ended(entry.second.process))
                notify([&](Listener& to) {
                    to.link_failed(entry.second.owner, "its process has ended");
                });
    }

    Listener* listener;
    unsigned polls = 0;
    std::chrono::seconds timeout;
    TcpWatch tcp;
    struct Remote {
        void* owner;
        pid_t process; // on this host
    };
    std::unordered_map<void*, Remote> remotes; // by endpoint
    std::exception_ptr failure;
    Owned<ucp_context_h> context;
    Owned<ucp_worker_h> worker;
    std::vector<Byte> address;
    TicketType ticket_type{on_pack};
    // UCX's own loopback would run the listener inside send().
    std::vector<Ticket*> looped;
};

Fabric::Fabric(Listener& listener, std::size_t job_size, std::chrono::seconds timeout)
    : state_(std::make_unique<State>(listener, job_size, timeout)) {
    ucp_am_handler_param_t params{};
    params.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                        UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    params.id = kRecordHandler;
    params.flags = UCP_AM_FLAG_WHOLE_MSG;
    params.cb = State::on_arrival;
    params.arg = state_.get();
    check(ucp_worker_set_am_recv_handler(state_->worker.get(), &params), "receive messages");
}

Fabric::~Fabric() {
    state_->listener = nullptr;
    state_->worker.reset();
}

ConstBytes Fabric::address() const {
    return state_->address;
}

std::vector<std::string> Fabric::transports() const {
    return transports_of(state_->context.get());
}

std::string Fabric::version() {
    return ucp_get_version_string();
}

Link Fabric::connect(ConstBytes address, void* owner) {
    if (std::ranges::equal(address, state_->address))
        return {nullptr, "self", false, kLoopbackRecord};
    ucp_ep_params_t params{};
    params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    const FabricAddress remote = FabricAddress::parse(address);
    params.address = reinterpret_cast<const ucp_address_t*>(remote.worker.data());
    // Asking for errors would rule out shared memory.
    const FabricAddress own = FabricAddress::parse(state_->address);
    const bool distant = !remote.shares_memory_with(own);
    if (distant) {
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
        params.err_handler = {State::on_link_error, state_.get()};
    }
    ucp_ep_h endpoint = nullptr;
    check(ucp_ep_create(state_->worker.get(), &params, &endpoint), "connect");
    state_->remotes[endpoint] = {owner, distant ? 0 : process_id(remote.process, own.process)};
    if (distant)
        state_->tcp.add_link(remote.tcp_listeners, owner);
    return link_for(endpoint);
}

void Fabric::disconnect(const Link& link) {
    if (const auto remote = state_->remotes.extract(link.endpoint))
        state_->tcp.remove_link(remote.mapped().owner);
    const ucp_request_param_t params{};
    void* request = ucp_ep_close_nbx(static_cast<ucp_ep_h>(link.endpoint), &params);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request); // it finishes by itself
}

bool Fabric::send(const Link& link, SealedRecord& record, Ticket& ticket) {
    ticket.fabric = state_.get();
    ticket.unwritten = &record;
    ucp_request_param_t params; // UCX reads only the fields in the mask
    params.op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_AM_SEND_FLAG_EAGER;
    params.cb.send = State::on_departure;
    params.user_data = &ticket;
    const void* source = ticket.buffer.data();
    std::size_t count = record.size();
    if (link.shared_memory && record.size() >= kLeastUncopiedRecord) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        params.datatype = state_->ticket_type.get();
        source = &ticket;
        count = 1;
    } else {
        write_to_buffer(ticket);
    }
    if (link.endpoint == nullptr) {
        state_->looped.push_back(&ticket);
        return false;
    }

    void* request = ucp_am_send_nbx(static_cast<ucp_ep_h>(link.endpoint), kRecordHandler, nullptr,
                                    0, source, count, &params);
    state_->pass_on_failure();
    if (UCS_PTR_IS_ERR(request))
        fail(ucs_status_string(UCS_PTR_STATUS(request)));
    write_to_buffer(ticket); // if UCX had no room for it yet
    return request == nullptr;
}

bool Fabric::progress() {
    bool happened = ucp_worker_progress(state_->worker.get()) != 0;
    for (Ticket* ticket : state_->looped) {
        state_->notify([&](Listener& to) {
            to.record_arrived(ticket->buffer);
            to.record_left(*ticket, nullptr);
        });
        happened = true;
    }
    state_->looped.clear();
    if (++state_->polls % kPollsPerProcessCheck == 0) [[unlikely]]
        state_->check_processes();
    state_->pass_on_failure();
    return happened;
}

void Fabric::check_links() {
    state_->check_processes();
    state_->pass_on_failure();
    if (const auto silence = state_->tcp.find_silence(state_->timeout))
        state_->listener->link_failed(silence->owner,
                                      concat(silence->host, " has stopped answering"));
}

} // namespace mpisecure
