#include "fabric/fabric.h"
#include "fabric/fabric_address.h"
#include "fabric/process_name.h"
#include "fabric/tcp_watch.h"
#include "fabric/ticket_type.h"
#include "fabric/ucx_transports.h"

#include <exception>
#include <unordered_map>

namespace mpisecure {
namespace {

constexpr std::size_t kLoopbackRecord = 32 * kKiB;
// From this size, a record is written straight into shared memory.
constexpr std::size_t kLeastUncopiedRecord = kKiB;
// A death is certain, so it need not wait for the timeout.
constexpr unsigned kPollsPerProcessCheck = 1 << 15;

ucp_ep_params_t endpoint_to(ConstBytes worker) {
    ucp_ep_params_t params{};
    params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    params.address = reinterpret_cast<const ucp_address_t*>(worker.data());
    return params;
}

} // namespace

struct Fabric::State {
    State(Listener& records, const FabricOptions& options)
        : listener(&records), timeout(options.timeout), scope(options.scope) {
        worker.emplace(UcxWorker::Reach::anywhere, options, on_arrival<Protection::sealed>, this);
        tcp.find_listeners();
        const std::string domain = memory_domain_of(worker->transports());
        if (scope == Scope::network && !domain.empty() && options.job_size > 1)
            node_worker.emplace(UcxWorker::Reach::this_node, options, on_arrival<Protection::clear>,
                                this);
        address = FabricAddress{domain, process_name(), tcp.listeners(),
                                node_worker ? node_worker->address() : std::vector<Byte>(),
                                worker->address()}
                      .encode();
    }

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

    // The worker that a record came through says whether it may be in clear; no byte of it does.
    template <Protection kProtection>
    static ucs_status_t on_arrival(void* state, const void* /*header*/, std::size_t /*size*/,
                                   void* data, std::size_t size, const ucp_am_recv_param_t* param) {
        auto& self = *static_cast<State*>(state);
        // We never send by UCX's rendezvous. Its descriptor is no record, and is refused as none.
        const bool descriptor = (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
        const bool lendable = kProtection == Protection::sealed && !descriptor &&
                              (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA) != 0;
        self.on_offer = lendable ? data : nullptr;
        self.notify([&](Listener& to) {
            to.record_arrived(descriptor ? ConstBytes() : bytes_at(data, size), kProtection);
        });
        const bool taken = std::exchange(self.on_offer, nullptr) == nullptr;
        return lendable && taken ? UCS_INPROGRESS : UCS_OK;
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

    bool send(void* endpoint, bool shared_memory, OutgoingRecord& record, Ticket& ticket,
              Protection protection);
    void deliver_looped();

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
    Scope scope;
    TcpWatch tcp;
    struct Remote {
        void* owner;
        pid_t process; // on this host
    };
    std::unordered_map<void*, Remote> remotes; // by endpoint
    std::exception_ptr failure;
    void* on_offer = nullptr; // to borrow()
    std::vector<Byte> address;
    TicketType ticket_type{on_pack};
    // UCX's own loopback would run the listener inside send().
    std::vector<std::pair<Ticket*, Protection>> looped;
    // Last, because they may still call back as they go.
    std::optional<UcxWorker> worker;
    std::optional<UcxWorker> node_worker;
};

Fabric::Fabric(Listener& listener, const FabricOptions& options)
    : state_(std::make_unique<State>(listener, options)) {}

Fabric::~Fabric() {
    state_->listener = nullptr;
}

ConstBytes Fabric::address() const {
    return state_->address;
}

std::vector<std::string> Fabric::transports() const {
    return state_->worker->transports();
}

std::string Fabric::version() {
    return ucp_get_version_string();
}

Link Fabric::connect(ConstBytes address, void* owner) {
    if (std::ranges::equal(address, state_->address)) {
        Link link{nullptr, "self", false, kLoopbackRecord};
        if (state_->scope == Scope::network)
            link.within_node = NodeEndpoint(nullptr);
        return link;
    }
    const FabricAddress remote = FabricAddress::parse(address);
    const FabricAddress own = FabricAddress::parse(state_->address);
    const bool distant = !remote.shares_memory_with(own);
    const pid_t process = distant ? 0 : process_id(remote.process, own.process);

    // UCX finds a posix segment through its owner's process id.
    ucp_ep_h endpoint = nullptr;
    ucp_ep_params_t params = endpoint_to(remote.node_worker);
    const bool within_node =
        process != 0 && state_->node_worker && !remote.node_worker.empty() &&
        ucp_ep_create(state_->node_worker->get(), &params, &endpoint) == UCS_OK;
    if (!within_node) {
        params = endpoint_to(remote.worker);
        // Asking for errors would rule out shared memory.
        if (distant) {
            params.field_mask |=
                UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
            params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
            params.err_handler = {State::on_link_error, state_.get()};
        }
        check_ucx(ucp_ep_create(state_->worker->get(), &params, &endpoint), "connect");
    }
    state_->remotes[endpoint] = {owner, process};
    if (distant)
        state_->tcp.add_link(remote.tcp_listeners, owner);
    Link link = link_for(endpoint);
    if (within_node)
        link.within_node = NodeEndpoint(std::exchange(link.endpoint, nullptr));
    return link;
}

void Fabric::disconnect(const Link& link) {
    void* endpoint = link.within_node ? link.within_node->endpoint_ : link.endpoint;
    if (const auto remote = state_->remotes.extract(endpoint))
        state_->tcp.remove_link(remote.mapped().owner);
    const ucp_request_param_t params{};
    void* request = ucp_ep_close_nbx(static_cast<ucp_ep_h>(endpoint), &params);
    if (UCS_PTR_IS_PTR(request))
        ucp_request_free(request); // it finishes by itself
}

bool Fabric::send(const Link& link, SealedRecord& record, Ticket& ticket) {
    return state_->send(link.within_node ? link.within_node->endpoint_ : link.endpoint,
                        link.shared_memory, record, ticket, Protection::sealed);
}

bool Fabric::send(NodeEndpoint to, ClearRecord& record, Ticket& ticket) {
    return state_->send(to.endpoint_, to.endpoint_ != nullptr, record, ticket, Protection::clear);
}

bool Fabric::State::send(void* endpoint, bool shared_memory, OutgoingRecord& record, Ticket& ticket,
                         Protection protection) {
    ticket.fabric = this;
    ticket.buffered = record.written_at() == ticket.buffer.data();
    ticket.unwritten = ticket.buffered ? nullptr : &record;
    ucp_request_param_t params; // UCX reads only the fields in the mask
    params.op_attr_mask =
        UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_AM_SEND_FLAG_EAGER;
    params.cb.send = on_departure;
    params.user_data = &ticket;
    const void* source = ticket.buffer.data();
    std::size_t count = record.size();
    if (shared_memory && count >= kLeastUncopiedRecord && !ticket.buffered) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        params.datatype = ticket_type.get();
        source = &ticket;
        count = 1;
    } else {
        write_to_buffer(ticket);
    }
    if (endpoint == nullptr) {
        looped.emplace_back(&ticket, protection);
        return false;
    }

    void* request = ucp_am_send_nbx(static_cast<ucp_ep_h>(endpoint), kRecordHandler, nullptr, 0,
                                    source, count, &params);
    pass_on_failure();
    if (UCS_PTR_IS_ERR(request))
        fail(ucs_status_string(UCS_PTR_STATUS(request)));
    write_to_buffer(ticket); // if UCX had no room for it yet
    return request == nullptr;
}

void* Fabric::borrow() {
    return std::exchange(state_->on_offer, nullptr);
}

void Fabric::give_back(void* borrowed) {
    ucp_am_data_release(state_->worker->get(), borrowed);
}

void Fabric::State::deliver_looped() {
    for (const auto& entry : looped)
        notify([&](Listener& to) {
            to.record_arrived(entry.first->buffer, entry.second);
            to.record_left(*entry.first, nullptr);
        });
    looped.clear();
}

bool Fabric::progress() {
    State& state = *state_;
    ++state.polls;
    bool happened = state.node_worker && ucp_worker_progress(state.node_worker->get()) != 0;
    // What came from this node is handed on without a wait for the network, but not every time.
    if (!happened || state.polls % 8 == 0)
        happened = ucp_worker_progress(state.worker->get()) != 0 || happened;
    if (!state.looped.empty()) {
        state.deliver_looped();
        happened = true;
    }
    if (state.polls % kPollsPerProcessCheck == 0) [[unlikely]]
        state.check_processes();
    state.pass_on_failure();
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
