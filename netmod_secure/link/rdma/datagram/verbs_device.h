#pragma once

#include "base/non_copyable.h"
#include "link/rdma/datagram/fabric_settings.h"

#include <infiniband/verbs.h>
#include <memory>

namespace mpisecure::rdma {

template <class Object>
using VerbsOwned = std::unique_ptr<Object, int (*)(Object*)>;

// Fails with "cannot", the action and errno's text, unless there is an object.
template <class Object>
VerbsOwned<Object> owned(Object* object, int (*release)(Object*), const char* action) {
    if (object == nullptr)
        fail("cannot ", action, ": ", std::strerror(errno));
    return {object, release};
}

// One port of an adapter, and its place on the fabric.
class VerbsDevice : NonCopyable {
  public:
    // `name` is such as "mlx5_0:1". Fails with the cause.
    VerbsDevice(const std::string& name, const FabricSettings& settings);

    [[nodiscard]] ibv_context* context() const { return context_.get(); }
    [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
    [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }
    [[nodiscard]] std::size_t mtu() const { return mtu_; }
    // Without a queue pair.
    [[nodiscard]] const PortAddress& address() const { return address_; }
    [[nodiscard]] bool reaches(const PortAddress& peer) const {
        return address_.reaches(peer, settings_);
    }

    // From any state. Whatever was posted is forgotten.
    void make_ready(ibv_qp* queue_pair, std::uint32_t qkey) const;
    // Null if there is no way there now. On RoCE, it waits for the peer's Ethernet address.
    [[nodiscard]] ibv_ah* make_handle(const PortAddress& peer) const;

  private:
    void find_place(const ibv_port_attr& port);

    FabricSettings settings_;
    VerbsOwned<ibv_context> context_{nullptr, ibv_close_device};
    VerbsOwned<ibv_pd> domain_{nullptr, ibv_dealloc_pd};
    ibv_device_attr limits_{};
    std::uint8_t port_ = 0;
    std::size_t mtu_ = 0;
    std::size_t gid_index_ = 0;
    std::size_t pkey_index_ = 0;
    PortAddress address_;
};

} // namespace mpisecure::rdma
