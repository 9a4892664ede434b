#include "fabric/ucx_worker.h"

#include "fabric/ucx_transports.h"

namespace mpisecure {

void check_ucx(ucs_status_t status, const char* action) {
    if (status != UCS_OK)
        fail("UCX could not ", action, ": ", ucs_status_string(status),
             " (check UCX_TLS and UCX_NET_DEVICES)");
}

UcxWorker::Owned<ucp_context_h> UcxWorker::make_context(Reach reach, std::size_t job_size) {
    ucp_config_t* read = nullptr;
    check_ucx(ucp_config_read(nullptr, nullptr, &read), "read its settings");
    const Owned<ucp_config_t*> config(read, ucp_config_release);
    if (reach == Reach::this_node) {
        // Not sysv, whose segments the user's group may attach to.
        check_ucx(ucp_config_modify(read, "TLS", "posix"), "keep to shared memory");
        check_ucx(ucp_config_modify(read, "NET_DEVICES", "all"), "keep to shared memory");
    }
    ucp_params_t params{};
    params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS;
    params.features = UCP_FEATURE_AM; // no remote access to memory
    params.estimated_num_eps = job_size;
    ucp_context_h context = nullptr;
    check_ucx(ucp_init(&params, read, &context), "start");
    return {context, ucp_cleanup};
}

UcxWorker::UcxWorker(Reach reach, std::size_t job_size, ucp_am_recv_callback_t on_arrival,
                     void* state)
    : context_(make_context(reach, job_size)), transports_(transports_of(context_.get())) {
    if (reach == Reach::this_node &&
        (transports_.empty() || !std::ranges::all_of(transports_, is_shared_memory)))
        fail("UCX did not keep to shared memory for unsealed traffic; unset "
             "MPIR_CVAR_CH4_SECURE_SCOPE");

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
