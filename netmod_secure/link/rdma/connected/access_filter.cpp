#include "link/rdma/connected/access_filter.h"

#include "link/rdma/connected/import_table.h"

#include <array>
#include <atomic>
#include <infiniband/verbs.h>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace mpisecure::rdma {
namespace {

// All that a registration keeps. A queue pair keeps nothing: some drivers turn even local write
// access into remote.
constexpr unsigned kLocalAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING;
constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

class VerbsFilter final : public AccessFilter {
  public:
    ~VerbsFilter() override;

    void check_registrations() const override;
    void check_queue_pair(ConstBytes endpoint, bool is_connected) const override;
    [[nodiscard]] std::size_t queue_pairs() const override;

    std::size_t registrations = 0;
    std::vector<ibv_qp*> started;
};

// UCX's own thread makes some of the calls, and so may any thread of the program's.
struct Filters {
    std::mutex mutex;
    std::map<ibv_pd*, VerbsFilter*> by_domain;

    VerbsFilter* of(ibv_pd* domain) {
        const auto found = by_domain.find(domain);
        return found != by_domain.end() ? found->second : nullptr;
    }
};

Filters& filters() {
    static Filters& all = *new Filters(); // UCX may call at exit
    return all;
}

thread_local VerbsFilter* opening_filter = nullptr;

// UCT aborts the process for most errors of a completion, and a peer's adapter causes one by
// sending too much. It takes this one for the end of that connection, which is all that it is.
using PollCq = int (*)(ibv_cq*, int, ibv_wc*);
std::array<std::atomic<PollCq>, 4> drivers_polls;

template <std::size_t kDriver>
int poll_leniently(ibv_cq* queue, int most, ibv_wc* completions) {
    const int count =
        drivers_polls[kDriver].load(std::memory_order_relaxed)(queue, most, completions);
    for (int index = 0; index < count; ++index)
        if (completions[index].status != IBV_WC_SUCCESS)
            completions[index].status = IBV_WC_REM_ABORT_ERR;
    return count;
}

void make_polls_lenient(ibv_context& context) {
    constexpr std::array<PollCq, drivers_polls.size()> kLenient = {
        poll_leniently<0>, poll_leniently<1>, poll_leniently<2>, poll_leniently<3>};
    if (std::ranges::count(kLenient, context.ops.poll_cq) != 0)
        return;
    for (std::size_t driver = 0; driver < kLenient.size(); ++driver)
        if (drivers_polls.at(driver) == nullptr ||
            drivers_polls.at(driver) == context.ops.poll_cq) {
            drivers_polls.at(driver) = std::exchange(context.ops.poll_cq, kLenient.at(driver));
            return;
        }
}

ibv_pd* alloc_pd(ibv_context* context) noexcept {
    ibv_pd* domain = ibv_alloc_pd(context);
    if (domain != nullptr && opening_filter != nullptr) {
        const std::lock_guard lock(filters().mutex);
        filters().by_domain[domain] = opening_filter;
        make_polls_lenient(*context);
    }
    return domain;
}

int dealloc_pd(ibv_pd* domain) noexcept {
    const std::lock_guard lock(filters().mutex);
    const int error = ibv_dealloc_pd(domain);
    if (error == 0)
        filters().by_domain.erase(domain);
    return error;
}

unsigned access_for(ibv_pd* domain, unsigned wanted) {
    const std::lock_guard lock(filters().mutex);
    VerbsFilter* filter = filters().of(domain);
    if (filter == nullptr)
        return wanted;
    ++filter->registrations;
    return wanted & kLocalAccess;
}

// The parentheses keep libibverbs' macro away.
ibv_mr* reg_mr(ibv_pd* domain, void* start, std::size_t size, unsigned access) noexcept {
    return (ibv_reg_mr)(domain, start, size, static_cast<int>(access_for(domain, access)));
}

ibv_mr* reg_mr_iova2(ibv_pd* domain, void* start, std::size_t size, std::uint64_t iova,
                     unsigned access) noexcept {
    return ibv_reg_mr_iova2(domain, start, size, iova, access_for(domain, access));
}

int modify_qp(ibv_qp* queue_pair, ibv_qp_attr* wanted, int mask) noexcept {
    ibv_qp_attr attributes = *wanted;
    {
        const std::lock_guard lock(filters().mutex);
        if (VerbsFilter* filter = filters().of(queue_pair->pd)) {
            attributes.qp_access_flags = 0;
            if (std::ranges::count(filter->started, queue_pair) == 0)
                filter->started.push_back(queue_pair);
        }
    }
    return ibv_modify_qp(queue_pair, &attributes, mask);
}

int destroy_qp(ibv_qp* queue_pair) noexcept {
    {
        const std::lock_guard lock(filters().mutex);
        if (VerbsFilter* filter = filters().of(queue_pair->pd))
            std::erase(filter->started, queue_pair);
    }
    return ibv_destroy_qp(queue_pair);
}

VerbsFilter::~VerbsFilter() {
    const std::lock_guard lock(filters().mutex);
    std::erase_if(filters().by_domain, [this](const auto& each) { return each.second == this; });
}

void VerbsFilter::check_registrations() const {
    const std::lock_guard lock(filters().mutex);
    if (registrations == 0)
        fail("UCX registers memory in a way that we cannot see, so it may grant remote access");
}

void VerbsFilter::check_queue_pair(ConstBytes endpoint, bool is_connected) const {
    const std::lock_guard lock(filters().mutex);
    bool is_seen = false;
    for (ibv_qp* queue_pair : started) {
        // UCT packs its number into three bytes, at a place that depends on the transport.
        const std::uint32_t number = little_endian(queue_pair->qp_num);
        if (memmem(endpoint.data(), std::min<std::size_t>(4, endpoint.size()), &number, 3) ==
                nullptr ||
            queue_pair->state != (is_connected ? IBV_QPS_RTS : IBV_QPS_INIT))
            continue;
        ibv_qp_attr now{};
        ibv_qp_init_attr made{};
        now.qp_access_flags = kRemoteAccess;
        if (const int error =
                ibv_query_qp(queue_pair, &now, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS, &made))
            fail("the adapter does not tell whether it grants remote access: ",
                 std::strerror(error));
        if ((now.qp_access_flags & kRemoteAccess) != 0)
            fail("the adapter grants remote access, although it was not asked to");
        is_seen = true;
    }
    if (!is_seen)
        fail("UCX makes queue pairs in a way that we cannot see, so they may grant remote access");
}

std::size_t VerbsFilter::queue_pairs() const {
    const std::lock_guard lock(filters().mutex);
    return started.size();
}

} // namespace

std::unique_ptr<AccessFilter> filter_access(const std::function<void()>& open) {
    const auto redirections = std::to_array<Redirection>({
        {"ibv_alloc_pd", reinterpret_cast<void*>(alloc_pd)},
        {"ibv_dealloc_pd", reinterpret_cast<void*>(dealloc_pd)},
        {"ibv_reg_mr", reinterpret_cast<void*>(reg_mr)},
        {"ibv_reg_mr_iova2", reinterpret_cast<void*>(reg_mr_iova2)},
        {"ibv_modify_qp", reinterpret_cast<void*>(modify_qp)},
        {"ibv_destroy_qp", reinterpret_cast<void*>(destroy_qp)},
    });
    redirect_imports("libuct_ib", redirections);
    auto filter = std::make_unique<VerbsFilter>();
    opening_filter = filter.get();
    const std::unique_ptr<VerbsFilter*, void (*)(VerbsFilter**)> until_open(
        &opening_filter, [](VerbsFilter** opening) { *opening = nullptr; });
    open();
    return filter;
}

} // namespace mpisecure::rdma
