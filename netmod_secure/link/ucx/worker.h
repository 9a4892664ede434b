#pragma once

#include "link/ucx/ucx_transport.h"

#include <ucp/api/ucp.h>

namespace mpisecure {

constexpr unsigned kRecordHandler = 0;

// A UCX context and its one worker, for active messages only.
class UcxWorker : NonCopyable {
  public:
    UcxWorker(const UcxOptions& options, ucp_am_recv_callback_t on_arrival, void* state);

    [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }
    [[nodiscard]] const std::vector<std::string>& transports() const { return transports_; }
    [[nodiscard]] std::vector<Byte> address() const;

  private:
    template <class Handle>
    using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

    // An empty limit leaves the choice to UCX's own settings.
    void open_context(const UcxOptions::Limits& limits, std::size_t expected_peers);
    void choose_transports(const UcxOptions& options);

    Owned<ucp_context_h> context_{nullptr, ucp_cleanup};
    std::vector<std::string> transports_;
    Owned<ucp_worker_h> worker_{nullptr, ucp_worker_destroy};
};

} // namespace mpisecure
