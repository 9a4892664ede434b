#include "link/rdma/connected/uct_library.h"

#include "config.h"

#include <algorithm>
#include <array>
#include <ucs/debug/log_def.h>
#include <unistd.h>
#include <utility>

namespace mpisecure::rdma {
namespace {

// As it loads, UCX takes over SIGHUP and the signals of faults, starts a thread, and patches the C
// library's mmap. Only variables stop that, and the user's own come first. setenv() would not be
// safe beside the program's threads, so UCX is shown a copy of the environment, which they may go
// on reading.
LoadedLibrary load_uct() {
    static auto& shown = *new std::vector<const char*>();
    shown.clear();
    for (char** each = environ; each != nullptr && *each != nullptr; ++each)
        shown.push_back(*each);
    shown.insert(shown.end(), {"UCX_DEBUG_SIGNO=0", "UCX_HANDLE_ERRORS=", "UCX_MEM_EVENTS=n",
                               "UCX_VFS_ENABLE=n", nullptr});
    struct Shown {
        ~Shown() { environ = own; }
        char** own = std::exchange(environ, const_cast<char**>(shown.data()));
    } const meanwhile;
    return {"libuct.so.0", UCX_FOLDER};
}

// uct_worker_progress() is inline, and walks an array whose elements have shrunk between releases.
// A site may update UCX without rebuilding us, so we see where this one puts a second element.
std::size_t callback_size_of(const LoadedLibrary& library) {
    constexpr unsigned kFastPath = 1; // later releases take no flags
    const ucs_callback_t callback = [](void* /*argument*/) { return 0U; };
    const auto add = library.find<int(void*, ucs_callback_t, void*, unsigned)>("ucs_callbackq_add");
    std::array<ucs_callback_t, 128> queue{};
    library.find<ucs_status_t(void*)>("ucs_callbackq_init")(queue.data());
    const std::array ids = {add(queue.data(), callback, nullptr, kFastPath),
                            add(queue.data(), callback, nullptr, kFastPath)};
    const auto second = std::find(queue.begin() + 1, queue.end(), callback) - queue.begin();
    const bool is_as_expected = queue[0] == callback && second <= 4;
    for (const int id : ids)
        library.find<void(void*, int)>("ucs_callbackq_remove")(queue.data(), id);
    library.find<void(void*)>("ucs_callbackq_cleanup")(queue.data());
    if (!is_as_expected)
        fail("this release of UCX keeps its callbacks in a way that we do not know");
    return static_cast<std::size_t>(second) * sizeof callback;
}

} // namespace

UctLibrary::UctLibrary() : library_(load_uct()), callback_size_(callback_size_of(library_)) {
    // rc_mlx5 reads its completions itself, and aborts the process by logging one that has an
    // error.
    MPISECURE_FIND(library_, ucs_log_push_handler)
    ([](const char* /*file*/, unsigned /*line*/, const char* function, ucs_log_level_t level,
        const ucs_log_component_config_t* /*component*/, const char* /*format*/,
        va_list /*values*/) {
        if (level != UCS_LOG_LEVEL_FATAL || polling_thread != __builtin_thread_pointer() ||
            std::string_view(function) != "uct_ib_mlx5_completion_with_err")
            return UCS_LOG_FUNC_RC_CONTINUE;
        has_refused_packet = true;
        return UCS_LOG_FUNC_RC_STOP;
    });
}

void UctLibrary::report_refused_packet() {
    has_refused_packet = false;
    fail("the adapter has refused a packet on a connection, such as one that is too long. The "
         "network, or something on it, has damaged or forged traffic");
}

const UctLibrary& UctLibrary::get() {
    static const UctLibrary library;
    return library;
}

void UctLibrary::check(ucs_status_t status, std::string_view action) const {
    if (status != UCS_OK)
        fail("UCX could not ", action, ": ", ucs_status_string(status));
}

} // namespace mpisecure::rdma
