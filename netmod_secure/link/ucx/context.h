// UCX's context, and what it tells of itself.
#pragma once

#include "link/ucx/tuning.h"

#include <cfenv>
#include <memory>
#include <ucp/api/ucp.h>

namespace mpisecure {

template <class Handle>
using UcxOwned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

// UCX 1.22 divides zero by zero as it rates its transports. While one of these lives, that neither
// springs the program's floating-point traps nor sets its flags.
class FloatingPointHold {
  public:
    FloatingPointHold() { std::feholdexcept(&program_); }
    ~FloatingPointHold() { std::fesetenv(&program_); }
    FloatingPointHold(const FloatingPointHold&) = delete;
    FloatingPointHold& operator=(const FloatingPointHold&) = delete;

  private:
    std::fenv_t program_{};
};

// Fails with "UCX could not", the action and the cause.
void check_ucx(ucs_status_t status, const char* action);

// For active messages only. The settings override UCX's own, and an empty one is left out. No
// transport is open before there is a worker.
UcxOwned<ucp_context_h> open_context(const UcxSettings& settings, std::size_t job_size);

// UCX 1.13 has no query for these two, only reports to print.
std::vector<UcxResource> resources_of(ucp_context_h context);
// As "rc_verbs/mlx5_0:1". It takes milliseconds in later releases of UCX.
std::string transport_of(ucp_ep_h endpoint);

} // namespace mpisecure
