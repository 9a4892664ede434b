#include "link/ucx/worker.h"

#include "base/text.h"
#include "link/steering.h"
#include "link/ucx/resources.h"

#include <set>

namespace mpisecure {
namespace {

// Past this many peers, UCX itself stops preferring a queue pair for each.
constexpr std::size_t kMostConnectedPeers = 256;

void check_ucx(ucs_status_t status, const char* action) {
    if (status != UCS_OK)
        fail("UCX could not ", action, ": ", ucs_status_string(status),
             " (check UCX_TLS and UCX_NET_DEVICES)");
}

} // namespace

void refuse_datagrams() {
    fail("MPIR_CVAR_CH4_SECURE_TRANSPORT is datagram, but UCX has no ud transport here "
         "(see mpisecure info, and check UCX_TLS and UCX_NET_DEVICES)");
}

void UcxWorker::open_context(const UcxOptions::Limits& limits, std::size_t expected_peers) {
    context_.reset();
    ucp_config_t* read = nullptr;
    check_ucx(ucp_config_read(nullptr, nullptr, &read), "read its settings");
    const Owned<ucp_config_t*> config(read, ucp_config_release);
    if (!limits.transports.empty())
        check_ucx(ucp_config_modify(read, "TLS", limits.transports.c_str()),
                  "limit its transports");
    if (!limits.devices.empty())
        check_ucx(ucp_config_modify(read, "NET_DEVICES", limits.devices.c_str()),
                  "limit its devices");
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    params.features = UCP_FEATURE_AM; // no remote access to memory
    params.estimated_num_eps = expected_peers;
    ucp_context_h context = nullptr;
    check_ucx(ucp_init(&params, read, &context), "start");
    context_.reset(context);
    transports_ = transports_of(context);
}

// Only a context can tell what the settings allow, so narrowing that takes a second one. No
// transport is open before there is a worker.
void UcxWorker::choose_transports(const UcxOptions& options) {
    const bool wants_datagrams = options.mode == RdmaMode::by_job_size
                                     ? options.job_size > kMostConnectedPeers
                                     : options.mode == RdmaMode::datagram;
    const std::size_t peers =
        wants_datagrams ? options.job_size : std::min(options.job_size, kMostConnectedPeers);
    UcxOptions::Limits limits = options.rdma_only.value_or(UcxOptions::Limits());
    open_context(limits, peers);
    const bool datagrams = wants_datagrams && std::ranges::any_of(transports_, is_datagram);
    if (!datagrams && options.mode == RdmaMode::datagram)
        refuse_datagrams();

    auto wanted = [&](std::string_view transport) {
        return (!options.rdma_only || is_rdma_transport(transport)) &&
               !(datagrams && is_connected(transport));
    };
    if (std::ranges::all_of(transports_, wanted))
        return;
    std::set<std::string> names;
    for (const std::string& transport : transports_)
        if (wanted(transport))
            names.insert(transport.substr(0, transport.find('/')));
    limits.transports = joined(names, ",");
    if (!names.empty())
        open_context(limits, peers);
    if (!std::ranges::all_of(transports_, wanted))
        fail("UCX would not keep to RDMA transports. It has ", joined(transports_, ", "));
}

UcxWorker::UcxWorker(const UcxOptions& options, ucp_am_recv_callback_t on_arrival, void* state) {
    choose_transports(options);
    ucp_worker_params_t params{};
    params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT;
    params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    params.am_alignment = kCacheLine; // also the cipher's widest load
    ucp_worker_h worker = nullptr;
    check_ucx(ucp_worker_create(context_.get(), &params, &worker), "open its transports");
    worker_.reset(worker);

    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                         UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    handler.id = kRecordHandler;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_arrival;
    handler.arg = state;
    check_ucx(ucp_worker_set_am_recv_handler(worker, &handler), "receive messages");
}

std::vector<Byte> UcxWorker::address() const {
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check_ucx(ucp_worker_get_address(get(), &address, &size), "give its address");
    const ConstBytes bytes = bytes_at(address, size);
    std::vector<Byte> copy(bytes.begin(), bytes.end());
    ucp_worker_release_address(get(), address);
    return copy;
}

} // namespace mpisecure
