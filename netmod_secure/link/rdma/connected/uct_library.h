// UCT, the transport layer of UCX. It is loaded only when a job uses it.
#pragma once

#include "base/loaded_library.h"

#include <atomic>
#include <memory>
#include <string>
#include <uct/api/uct.h>
#include <vector>

namespace mpisecure::rdma {

template <class Handle>
using UcxOwned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

#define MPISECURE_UCT(name) decltype(&::name) const name = MPISECURE_FIND(library_, name)

class UctLibrary {
    LoadedLibrary library_; // before the functions

  public:
    // Loads it the first time. Fails with the cause.
    static const UctLibrary& get();

    // Fails with "UCX could not", the action and the cause.
    void check(ucs_status_t status, std::string_view action) const;
    // As uct_worker_progress(). Fails where UCX would abort for a packet that the adapter refused.
    unsigned progress(uct_worker_h worker) const {
        unsigned count = 0;
        polling_thread.store(__builtin_thread_pointer(), std::memory_order_relaxed);
        for (const auto* at = reinterpret_cast<const char*>(worker->progress_q.fast_elems);;
             at += callback_size_) {
            const auto* callback = reinterpret_cast<const ucs_callbackq_elem_t*>(at);
            if (callback->cb == nullptr)
                break;
            count += callback->cb(callback->arg);
        }
        polling_thread.store(nullptr, std::memory_order_relaxed);
        if (has_refused_packet) [[unlikely]]
            report_refused_packet();
        return count;
    }

    MPISECURE_UCT(ucs_async_context_create);
    MPISECURE_UCT(ucs_async_context_destroy);
    MPISECURE_UCT(ucs_status_string);
    MPISECURE_UCT(uct_component_query);
    MPISECURE_UCT(uct_config_modify);
    MPISECURE_UCT(uct_config_release);
    MPISECURE_UCT(uct_ep_connect_to_ep);
    MPISECURE_UCT(uct_ep_create);
    MPISECURE_UCT(uct_ep_destroy);
    MPISECURE_UCT(uct_ep_get_address);
    MPISECURE_UCT(uct_iface_close);
    MPISECURE_UCT(uct_iface_event_arm);
    MPISECURE_UCT(uct_iface_event_fd_get);
    MPISECURE_UCT(uct_iface_get_address);
    MPISECURE_UCT(uct_iface_get_device_address);
    MPISECURE_UCT(uct_iface_is_reachable);
    MPISECURE_UCT(uct_iface_open);
    MPISECURE_UCT(uct_iface_query);
    MPISECURE_UCT(uct_iface_set_am_handler);
    MPISECURE_UCT(uct_md_close);
    MPISECURE_UCT(uct_md_config_read);
    MPISECURE_UCT(uct_md_iface_config_read);
    MPISECURE_UCT(uct_md_mem_dereg);
    MPISECURE_UCT(uct_md_mem_reg);
    MPISECURE_UCT(uct_md_open);
    MPISECURE_UCT(uct_md_query_tl_resources);
    MPISECURE_UCT(uct_query_components);
    MPISECURE_UCT(uct_release_component_list);
    MPISECURE_UCT(uct_release_tl_resource_list);
    MPISECURE_UCT(uct_worker_create);
    MPISECURE_UCT(uct_worker_destroy);

  private:
    UctLibrary();
    [[noreturn]] static void report_refused_packet();

    // The one that is in progress(). The engine's lock keeps a second out.
    static inline std::atomic<const void*> polling_thread;
    static inline bool has_refused_packet = false;

    std::size_t callback_size_;
};

#undef MPISECURE_UCT

} // namespace mpisecure::rdma
