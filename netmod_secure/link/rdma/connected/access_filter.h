// UCT asks libibverbs for remote read, write and atomic access to every queue pair and every
// registration, and has no switch for that. So its calls come through here, where those of our own
// protection domains lose that access. A program's own use of UCX or libibverbs is not touched.
#pragma once

#include "base/bytes.h"
#include "base/non_copyable.h"

#include <functional>
#include <memory>

namespace mpisecure::rdma {

// For one of UCT's memory domains. The caller serialises its calls.
class AccessFilter : NonCopyable {
  public:
    virtual ~AccessFilter() = default;

    // Both fail, with the cause, unless they can show that there is no remote access. UCT might
    // have gone round libibverbs, so what the filter has not seen counts as unsafe.
    virtual void check_registrations() const = 0;
    // Asks the adapter about the queue pair that UCT's address of an endpoint names.
    virtual void check_queue_pair(ConstBytes endpoint, bool is_connected) const = 0;
    // Those that UCT has started, and not yet destroyed.
    [[nodiscard]] virtual std::size_t queue_pairs() const = 0;
};

// Covers the protection domains that `open` makes on this thread. UCT must have loaded its modules
// for InfiniBand, and must close the memory domain before the filter goes.
std::unique_ptr<AccessFilter> filter_access(const std::function<void()>& open);

} // namespace mpisecure::rdma
