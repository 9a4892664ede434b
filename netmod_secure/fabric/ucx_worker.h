#pragma once

#include "base/bytes.h"
#include "base/pinned.h"

#include <memory>
#include <string>
#include <ucp/api/ucp.h>
#include <vector>

namespace mpisecure {

constexpr unsigned kRecordHandler = 0;

void check_ucx(ucs_status_t status, const char* action);

// A UCX context and its one worker, for active messages only.
class UcxWorker : Pinned {
  public:
    enum class Reach : bool {
        anywhere,
        this_node, // by shared memory alone, whatever UCX_TLS says
    };

    UcxWorker(Reach reach, std::size_t job_size, ucp_am_recv_callback_t on_arrival, void* state);

    [[nodiscard]] ucp_worker_h get() const { return worker_.get(); }
    [[nodiscard]] const std::vector<std::string>& transports() const { return transports_; }
    [[nodiscard]] std::vector<Byte> address() const;

  private:
    template <class Handle>
    using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

    static Owned<ucp_context_h> make_context(Reach reach, std::size_t job_size);

    Owned<ucp_context_h> context_;
    std::vector<std::string> transports_;
    Owned<ucp_worker_h> worker_{nullptr, ucp_worker_destroy};
};

} // namespace mpisecure
