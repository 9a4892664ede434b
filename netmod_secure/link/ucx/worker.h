#pragma once

#include "link/ucx/context.h"
#include "link/ucx/registered_pool.h"

namespace mpisecure {

constexpr unsigned kRecordHandler = 0;

// A UCX context, its one worker, and the memory that this sends from.
class UcxWorker : NonCopyable {
  public:
    UcxWorker(UcxOwned<ucp_context_h> context, ucp_am_recv_callback_t on_arrival, void* state);

    [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }
    [[nodiscard]] std::vector<Byte> address() const;
    RegisteredPool& pool() { return pool_; }

  private:
    UcxOwned<ucp_context_h> context_;
    RegisteredPool pool_{context_.get()};
    UcxOwned<ucp_worker_h> worker_{nullptr, ucp_worker_destroy};
};

} // namespace mpisecure
