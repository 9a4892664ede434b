#include "fabric/ucx_worker.h"

#include "fabric/ucx_transports.h"

#include <cstdlib>
#include <optional>

namespace mpisecure {
namespace {

// Past this many peers, UCX itself stops preferring a queue pair for each.
constexpr std::size_t kMostConnectedPeers = 256;
constexpr const char* kSegmentFolder = "UCX_POSIX_DIR";

} // namespace

void check_ucx(ucs_status_t status, const char* action) {
    if (status != UCS_OK)
        fail("UCX could not ", action, ": ", ucs_status_string(status),
             " (check UCX_TLS and UCX_NET_DEVICES)");
}

void UcxWorker::open_context(const std::string& names, bool any_device,
                             std::size_t expected_peers) {
    context_.reset();
    ucp_config_t* read = nullptr;
    check_ucx(ucp_config_read(nullptr, nullptr, &read), "read its settings");
    const Owned<ucp_config_t*> config(read, ucp_config_release);
    if (!names.empty())
        check_ucx(ucp_config_modify(read, "TLS", names.c_str()), "limit its transports");
    if (any_device)
        check_ucx(ucp_config_modify(read, "NET_DEVICES", "all"), "limit its transports");
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    params.features = UCP_FEATURE_AM; // no remote access to memory
    params.estimated_num_eps = expected_peers;
    ucp_context_h context = nullptr;
    check_ucx(ucp_init(&params, read, &context), "start");
    context_.reset(context);
    transports_ = transports_of(context);
}

// Not sysv, whose segments the user's group may attach to. Nor in a folder of the site's
// choice, which may lie on a disk or a file server.
void UcxWorker::open_node_context(std::size_t job_size) {
    const char* folder = std::getenv(kSegmentFolder);
    const auto chosen = folder != nullptr ? std::optional<std::string>(folder) : std::nullopt;
    if (setenv(kSegmentFolder, "/dev/shm", 1) != 0)
        throw std::bad_alloc();
    open_context("posix", true, job_size);
    chosen ? setenv(kSegmentFolder, chosen->c_str(), 1) : unsetenv(kSegmentFolder);
    if (transports_.empty() || !std::ranges::all_of(transports_, is_shared_memory))
        fail("UCX did not keep to shared memory for unsealed traffic; unset "
             "MPIR_CVAR_CH4_SECURE_SCOPE");
}

// Only a context can tell what the user's UCX settings allow, so datagrams take a second.
void UcxWorker::open_network_context(const FabricOptions& options) {
    const bool datagrams = options.transport == Transport::by_job_size
                               ? options.job_size > kMostConnectedPeers
                               : options.transport == Transport::datagram;
    const std::size_t peers =
        datagrams ? options.job_size : std::min(options.job_size, kMostConnectedPeers);
    open_context("", false, peers);
    if (!datagrams)
        return;
    if (std::ranges::none_of(transports_, is_datagram)) {
        if (options.transport == Transport::datagram)
            fail("MPIR_CVAR_CH4_SECURE_TRANSPORT is datagram, but UCX has no ud transport here "
                 "(see mpisecure info, and check UCX_TLS and UCX_NET_DEVICES)");
    } else if (std::ranges::any_of(transports_, is_connected)) {
        open_context(names_of_unconnected(transports_), false, peers);
    }
}

UcxWorker::UcxWorker(Reach reach, const FabricOptions& options, ucp_am_recv_callback_t on_arrival,
                     void* state) {
    if (reach == Reach::this_node)
        open_node_context(options.job_size);
    else
        open_network_context(options);

    const TransportTuning tuning(transports_);
    ucp_worker_params_t params{};
    params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    if (reach == Reach::anywhere) {
        params.field_mask |= UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT;
        params.am_alignment = 64; // a cache line, and the cipher's widest load
    }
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
