#include "link/ucx/worker.h"

namespace mpisecure {

UcxWorker::UcxWorker(UcxOwned<ucp_context_h> context, ucp_am_recv_callback_t on_arrival,
                     void* state)
    : context_(std::move(context)) {
    const FloatingPointHold hold;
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
    const FloatingPointHold hold;
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check_ucx(ucp_worker_get_address(get(), &address, &size), "give its address");
    const ConstBytes bytes = bytes_at(address, size);
    std::vector<Byte> copy(bytes.begin(), bytes.end());
    ucp_worker_release_address(get(), address);
    return copy;
}

} // namespace mpisecure
