#include "api/windows.h"

#include "api/entry.h"
#include "base/memory_file.h"
#include "protocol/rma/segment_layout.h"
#include "protocol/rma/window.h"

using namespace mpisecure;
using rma::Window;

struct mpisecure_window final : Window::Group {
    mpisecure_window(const mpisecure_window_shape& shape, void* its_comm)
        : comm(its_comm), core(runtime->engine(), runtime->upcalls(), *this, shape) {}
    virtual ~mpisecure_window() = default;

    Peer& peer(std::uint32_t rank) override {
        return *reinterpret_cast<Peer*>(mpisecure_upcall_peer(comm, rank));
    }
    [[gnu::noinline]] void wait_a_round() override { mpisecure_upcall_wait_a_round(); }
    // A thread that watches the links would wake for the answer, and delay it.
    void begin_wait() override { runtime->progress_thread().note_change(); }
    void barrier() override { mpisecure_upcall_window_barrier(comm); }

    void* comm;
    Window core;
};

namespace {

constexpr const char* kWindowLabel = "mpich-secure-window";

static_assert(static_cast<std::uint32_t>(MPISECURE_ANY) == Window::kAllRanks);

[[gnu::cold, gnu::noinline]] const mpisecure_misuse* kept(bool is_out_of_range,
                                                          const Error& error) {
    static std::array<char, 256> text;
    static mpisecure_misuse misuse;
    text.at(std::string_view(error.what()).copy(text.data(), text.size() - 1)) = '\0';
    misuse = {is_out_of_range, text.data()};
    return &misuse;
}

template <class Call>
const mpisecure_misuse* catch_misuse(Call call) try {
    call();
    return nullptr;
} catch (const rma::OutOfRange& error) {
    return kept(true, error);
} catch (const rma::OutOfEpoch& error) {
    return kept(false, error);
}

template <class Call>
[[gnu::noinline]] const mpisecure_misuse* misuse_in(Call call) {
    return with_engine([&](Engine& /*engine*/) { return catch_misuse(call); });
}

// Taking the engine costs as much as taking a lock in shared memory.
template <class Call>
const mpisecure_misuse* synchronise(const mpisecure_window* window, Call call) noexcept try {
    return window->core.needs_engine() ? misuse_in(call) : catch_misuse(call);
} catch (const std::bad_alloc&) {
    mpisecure_out_of_memory();
}

[[gnu::flatten, gnu::noinline]] bool try_with_engine(Window& window,
                                                     const rma::PlainAccess& access) {
    return with_engine([&](Engine& /*engine*/) {
        return window.try_send(access) || (audited_tally != nullptr && window.try_mapped(access));
    });
}

template <class Open>
int descriptor_from(Open open) try {
    const ReservedStandardStreams not_for_this_file;
    return open().release();
} catch (const std::exception& error) {
    if (runtime->settings().verbose)
        mpisecure_upcall_note(
            concat("cannot share a window's memory file: ", error.what()).c_str());
    return -1;
}

} // namespace

bool mpisecure_may_map_windows(void) {
    return runtime->settings().scope == Scope::network;
}

size_t mpisecure_segment_size(const mpisecure_part* parts, size_t count) {
    return with_engine([=](Engine& /*engine*/) {
        return rma::SegmentLayout({parts, count}).size();
    });
}

int mpisecure_make_segment(mpisecure_segment* segment) {
    return descriptor_from([=] {
        if (segment->size > file_size_limit())
            fail("it is larger than `ulimit -f`");
        const std::uint64_t token = random_number();
        Descriptor file = make_memory_file(kWindowLabel, {sizeof token, segment->size}, token);
        *segment = {segment->size, address_of(file, token).process, file.get(), token};
        return file;
    });
}

int mpisecure_open_segment(const mpisecure_segment* segment) {
    return descriptor_from([=] {
        return open_memory_file(
            kWindowLabel,
            {segment->process, static_cast<std::uint32_t>(segment->descriptor), segment->token});
    });
}

mpisecure_window* mpisecure_make_window(const mpisecure_window_shape* shape, void* comm) {
    return with_engine([=](Engine& /*engine*/) {
        auto window = std::make_unique<mpisecure_window>(*shape, comm);
        if (window->core.needs_serving())
            runtime->progress_thread().count_windows(1);
        return window.release();
    });
}

void mpisecure_set_extents(mpisecure_window* window, const mpisecure_extent* extents,
                           size_t count) {
    with_engine([=](Engine& /*engine*/) { window->core.set_extents({extents, count}); });
}

void* mpisecure_find_part(mpisecure_window* window, uint32_t rank, mpisecure_extent* extent) {
    return with_engine([=](Engine& /*engine*/) {
        if (extent != nullptr)
            *extent = window->core.extent_of(rank);
        return window->core.address_of(rank);
    });
}

void mpisecure_attach(mpisecure_window* window, const void* base, size_t size) {
    with_engine([=](Engine& /*engine*/) { window->core.attach(rma::number_of(base), size); });
}

void mpisecure_detach(mpisecure_window* window, const void* base) {
    with_engine([=](Engine& /*engine*/) { window->core.detach(rma::number_of(base)); });
}

void mpisecure_free_window(mpisecure_window* window) {
    with_engine([=](Engine& /*engine*/) {
        if (window->core.needs_serving())
            runtime->progress_thread().count_windows(-1);
        delete window;
    });
}

const mpisecure_misuse* mpisecure_close_window(mpisecure_window* window) {
    return misuse_in([=] { window->core.close(); });
}

// A small operation's whole way is inlined here. What it seldom needs is marked noinline.
[[gnu::flatten]] bool mpisecure_try_access(mpisecure_window* window,
                                           const mpisecure_plain_access* access) {
    // Leaving the engine brings the audit's tally up to date.
    return (audited_tally == nullptr && window->core.try_mapped(*access)) ||
           try_with_engine(window->core, *access);
}

const mpisecure_misuse* mpisecure_access_window(mpisecure_window* window,
                                                const mpisecure_access* access,
                                                const Completion* completion) {
    return misuse_in([=] {
        window->core.access(*access, *completion);
        if (rma::size_of(*access) > rma::kLongestInline)
            look_for_transfers();
    });
}

const mpisecure_misuse* mpisecure_fence(mpisecure_window* window, bool opens_epoch) {
    return synchronise(window, [=] { window->core.fence(opens_epoch); });
}

const mpisecure_misuse* mpisecure_begin_exposure(mpisecure_window* window, const uint32_t* ranks,
                                                 size_t count, bool is_checked) {
    return misuse_in([=] { window->core.post({ranks, count}, is_checked); });
}

const mpisecure_misuse* mpisecure_begin_access(mpisecure_window* window, const uint32_t* ranks,
                                               size_t count, bool is_checked) {
    return misuse_in([=] { window->core.start({ranks, count}, is_checked); });
}

const mpisecure_misuse* mpisecure_end_access(mpisecure_window* window) {
    return misuse_in([=] { window->core.complete(); });
}

const mpisecure_misuse* mpisecure_end_exposure(mpisecure_window* window, int* has_ended) {
    return misuse_in([=] {
        const bool ended = window->core.test(has_ended == nullptr);
        if (has_ended != nullptr)
            *has_ended = ended ? 1 : 0;
    });
}

const mpisecure_misuse* mpisecure_lock_window(mpisecure_window* window, int rank,
                                              mpisecure_lock kind) {
    return synchronise(window, [=] { window->core.lock(static_cast<std::uint32_t>(rank), kind); });
}

const mpisecure_misuse* mpisecure_unlock_window(mpisecure_window* window, int rank) {
    return synchronise(window, [=] { window->core.unlock(static_cast<std::uint32_t>(rank)); });
}

const mpisecure_misuse* mpisecure_flush(mpisecure_window* window, int rank, bool is_local) {
    if (window->core.try_flush_mapped(static_cast<std::uint32_t>(rank), is_local))
        return nullptr;
    return misuse_in([=] { window->core.flush(static_cast<std::uint32_t>(rank), is_local); });
}

const mpisecure_misuse* mpisecure_sync(mpisecure_window* window) {
    return window->core.try_sync() ? nullptr : misuse_in([=] { window->core.sync(); });
}
