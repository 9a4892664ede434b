#pragma once

#include "base/bytes.h"
#include "base/non_copyable.h"
#include "fabric/options.h"

#include <memory>
#include <string>
#include <ucp/api/ucp.h>
#include <vector>

namespace mpisecure {

constexpr unsigned kRecordHandler = 0;

void check_ucx(ucs_status_t status, const char* action);

// A UCX context and its one worker, for active messages only.
class UcxWorker : NonCopyable {
  public:
    enum class Reach : bool {
        anywhere,
        this_node, // by shared memory alone, whatever UCX_TLS says
    };

    UcxWorker(Reach reach, const FabricOptions& options, ucp_am_recv_callback_t on_arrival,
              void* state);

    [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }
    [[nodiscard]] const std::vector<std::string>& transports() const { return transports_; }
    [[nodiscard]] std::vector<Byte> address() const;

  private:
    template <class Handle>
    using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

    // An empty `names` leaves the transports to UCX_TLS.
    void open_context(const std::string& names, bool any_device, std::size_t expected_peers);
    void open_node_context(std::size_t job_size);
    void open_network_context(const FabricOptions& options);

    Owned<ucp_context_h> context_{nullptr, ucp_cleanup};
    std::vector<std::string> transports_;
    Owned<ucp_worker_h> worker_{nullptr, ucp_worker_destroy};
};

} // namespace mpisecure
