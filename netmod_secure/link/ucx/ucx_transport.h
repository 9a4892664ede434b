// Links over UCX's active messages, for InfiniBand and RoCE. They may reorder records.
#pragma once

#include "link/link.h"
#include "settings/settings.h"

namespace mpisecure {

struct UcxOptions {
    // As UCX_TLS and UCX_NET_DEVICES take them.
    struct Limits {
        std::string transports;
        std::string devices;
    };

    std::size_t job_size = 1;
    RdmaMode mode = RdmaMode::by_job_size;
    // Without these, UCX may use anything that its own settings allow.
    std::optional<Limits> rdma_only{};
};

// Fails with the cause.
std::unique_ptr<Transport> make_ucx_transport(const UcxOptions& options);

std::string ucx_version();

// For RdmaMode::datagram where there is no such transport.
[[noreturn]] void refuse_datagrams();

} // namespace mpisecure
